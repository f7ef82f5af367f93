#include "fs/names/mount.hh"

#include <linux/magic.h>
#include <linux/mount.h>

#include "fs/devfs/devices.hh"
#include "fs/names/path.hh"
#include "fs/synthetic/synthetic.hh"
#include "kernel/random/random.hh"
#include "kernel/task/task.hh"

namespace {

struct Type {
  const char* name;
  u32 magic;
  bool stored;  // each mount is a new, empty tree
  Result<Ref<Directory>> (*create_root)(FileSystem&);
};

Result<Ref<Directory>> create_empty(FileSystem& file_system) {
  return create_stored_root(file_system, S_ISVTX | 0777);
}
Result<Ref<Directory>> share_devices(FileSystem&) { return Ref<Directory>(device_directory()); }

constexpr Type kTypes[] = {
    {"tmpfs", TMPFS_MAGIC, true, create_empty},
    {"ramfs", RAMFS_MAGIC, true, create_empty},
    {"proc", PROC_SUPER_MAGIC, false, create_proc_root},
    {"sysfs", SYSFS_MAGIC, false, create_sys_root},
    {"devtmpfs", TMPFS_MAGIC, false, share_devices},
};

struct NamedFlag {
  u32 flag;
  const char* name;
};
constexpr NamedFlag kNamedFlags[] = {
    {MS_NOSUID, "nosuid"}, {MS_NODEV, "nodev"}, {MS_NOEXEC, "noexec"}};
constexpr u32 kKeptFlags = MS_RDONLY | MS_NOSUID | MS_NODEV | MS_NOEXEC;
constexpr u32 kFirstMinor = 16;

struct Mount {
  FileSystem file_system;
  // Each counts a reference. The mount is unused if `root` is null.
  Directory* root;
  Directory* point;
  Directory* hidden;  // the root that was mounted there before
};

// Slots are reused in rotation, because the inodes of an unmounted tree may still point to theirs.
struct Mounts {
  std::array<Mount, 256> slots;
  unsigned last_used;

  Mount* showing(const Directory& root) {
    auto shows = [&](const Mount& mount) {
      return mount.root == &root && mount.point && mount.point->mounted.load() == &root;
    };
    auto* found = std::ranges::find_if(slots, shows);
    return found == slots.end() ? nullptr : found;
  }
  Result<Mount*> allocate(const char* type, u32 magic) {
    for (size_t tries = 0; tries < slots.size(); tries++, last_used++) {
      unsigned index = last_used % slots.size();
      if (slots[index].root) continue;
      FileSystem& file_system = slots[index].file_system;
      file_system.type = type;
      file_system.magic = magic;
      file_system.is_shmem = std::string_view(type) == "tmpfs";
      file_system.device = device_number(0, kFirstMinor + index);
      return &slots[index];
    }
    return Error(ENOSPC);
  }
};
Guarded<Mounts> mounts;

// Of the options of tmpfs, only `mode` has an effect.
Result<> apply_options(Directory& root, std::string_view options) {
  while (!options.empty()) {
    std::string_view option(options.begin(), std::min(options.find(','), options.size()));
    options.remove_prefix(std::min(option.size() + 1, options.size()));
    if (!option.starts_with("mode=")) continue;
    option.remove_prefix(sizeof "mode=" - 1);
    u32 mode = 0;
    for (char digit : option) {
      if (digit < '0' || digit > '7') return Error(EINVAL);
      mode = mode * 8 + (digit - '0');
    }
    root.set_permissions(mode & 07777);
  }
  return {};
}

// Calls print(const Mount&, path) for each mount that has a path.
void for_each_mount(auto print) {
  auto storage = HeapArray<char>::create(PATH_MAX);
  if (!storage) return;
  auto table = mounts.lock();
  for (const Mount& mount : table->slots) {
    if (!mount.root) continue;
    auto path = path_of(mount.point ? *mount.point : *mount.root, current_task().fs().root(),
                        {storage->data(), storage->size()});
    if (path) print(mount, *path);
  }
}

const Type* find_type(std::string_view name) {
  const Type* type =
      std::ranges::find(kTypes, name, [](const Type& t) { return std::string_view(t.name); });
  return type == std::end(kTypes) ? nullptr : type;
}

void print_escaped(TextSink& text, std::string_view path) {
  for (const char& c : path) {
    if (c == ' ' || c == '\t' || c == '\n' || c == '\\') {
      text.print("\\%03o", c);
    } else {
      text.append({&c, 1});
    }
  }
}

void print_flags(TextSink& text, const FileSystem& file_system) {
  text.append(file_system.flags & MS_RDONLY ? " ro" : " rw");
  for (const NamedFlag& named : kNamedFlags) {
    if (file_system.flags & named.flag) text.print(",%s", named.name);
  }
}

}  // namespace

Result<Ref<MemfsDirectory>> create_stored_root(FileSystem& file_system, u32 permissions) {
  if (!Name::seed) Name::seed = random_word() | 1;  // before the first name is hashed
  return make_ref<MemfsDirectory>(InodeAttributes{&file_system, S_IFDIR | permissions, 0, 0, 2},
                                  nullptr, 0);
}

MemfsDirectory& create_tree() {
  auto table = mounts.lock();
  Mount& mount = **table->allocate("rootfs", TMPFS_MAGIC);
  MemfsDirectory* root = create_stored_root(mount.file_system, 0755)->leak();
  if (!root) panic("no memory for the root directory");
  mount.root = root;
  return *root;
}

bool is_file_system_type(std::string_view name) { return find_type(name); }

Result<> mount_on(Directory& target, std::string_view name, u32 flags, std::string_view options) {
  // Pseudo-terminals always appear in /dev/pts.
  if (name == "devpts" && &target.parent() == &device_directory()) return {};
  const Type* type = find_type(name);
  if (!type) return Error(ENODEV);

  auto table = mounts.lock();
  Mount* below = table->showing(target);
  if (below && !type->stored && name == target.file_system().type) return {};
  Directory& point = below ? *below->point : target;
  if (auto* stored = point.as_stored(); !stored || stored->removed()) return Error(ENOENT);
  // Nothing can cover the root.
  if (&point == &point.parent()) return Error(EBUSY);

  Mount& mount = *TRY(table->allocate(type->name, type->magic));
  Ref<Directory> root = TRY(type->create_root(mount.file_system));
  // There is one tree of devices, which must not be mounted inside itself.
  for (Directory* above = &point; above; above = above->mount_point.load()) {
    while (above != &above->parent()) above = &above->parent();
    if (above == root.get()) return Error(EBUSY);
  }
  if (type->stored) TRY(apply_options(*root, options));
  mount.file_system.flags = flags & kKeptFlags;

  point.ref();
  if (!root->mount_point.load()) root->mount_point.store(&point);
  mount.point = &point;
  mount.root = root.leak();
  mount.hidden = point.mounted.exchange(mount.root);
  return {};
}

Result<> remount(Directory& root, u32 flags) {
  if (&root != &root.parent()) return Error(EINVAL);
  root.file_system().flags = flags & kKeptFlags;
  return {};
}

Result<> unmount(Directory& root) {
  auto table = mounts.lock();
  Mount* mount = table->showing(root);
  if (!mount) return Error(&root == &root.parent() ? EBUSY : EINVAL);
  auto is_inside = [&](const Mount& other) { return other.root && other.point->is_within(root); };
  if (std::any_of(table->slots.begin() + 1, table->slots.end(), is_inside)) return Error(EBUSY);
  const FsContext& caller = current_task().fs();
  if (caller.working_directory().is_within(root) || caller.root().is_within(root)) {
    return Error(EBUSY);
  }

  Directory* point = mount->point;
  point->mounted.store(mount->hidden);
  Directory* expected = point;
  root.mount_point.compare_exchange_strong(expected, nullptr);
  mount->root = mount->point = nullptr;
  table->last_used++;
  if (root.as_stored() && &root != &device_directory()) root.as_stored()->dismantle();
  root.unref();
  point->unref();
  return {};
}

void print_mounts(TextSink& text) {
  for_each_mount([&](const Mount& mount, std::string_view path) {
    const FileSystem& file_system = mount.root->file_system();
    text.print("%s ", file_system.type);
    print_escaped(text, path);
    text.print(" %s", file_system.type);
    print_flags(text, file_system);
    text.append(" 0 0\n");
  });
}

void print_mount_details(TextSink& text) {
  for_each_mount([&](const Mount& mount, std::string_view path) {
    const FileSystem& file_system = mount.root->file_system();
    u32 id = minor_of(file_system.device);
    u32 parent = mount.point ? minor_of(mount.point->file_system().device) : id;
    text.print("%u %u 0:%u / ", id, parent, id);
    print_escaped(text, path);
    print_flags(text, file_system);
    text.print(" - %s %s rw\n", file_system.type, file_system.type);
  });
}

void print_file_system_types(TextSink& text) {
  for (const Type& type : kTypes) text.print("nodev\t%s\n", type.name);
  text.append("nodev\tdevpts\n");
}
