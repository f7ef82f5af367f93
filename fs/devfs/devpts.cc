#include "fs/devfs/devpts.hh"

#include <linux/magic.h>
#include <linux/major.h>

#include "fs/memfs/superblock.hh"
#include "fs/mount/types.hh"
#include "fs/vfs/directory.hh"
#include "kernel/cred/caller.hh"
#include "kernel/log/unimplemented.hh"

namespace {

class DevptsSuperblock final : public MemfsSuperblock, public SlabAllocated<DevptsSuperblock> {
 public:
  using SlabAllocated<DevptsSuperblock>::operator new;
  using SlabAllocated<DevptsSuperblock>::operator delete;

  struct Options {
    std::optional<u32> user, group;
    u32 mode = 0600, master_mode = 0;
  };

  DevptsSuperblock() : MemfsSuperblock({"devpts", DEVPTS_SUPER_MAGIC}) {}

  Directory& directory() const { return static_cast<Directory&>(root()); }
  Options options() const { return *options_.lock(); }

  Result<> add(std::string_view name, u32 device, u32 mode, u32 user, u32 group) {
    return directory().add(Name(name),
                           TRY(create_inode({this, S_IFCHR | mode, user, group}, device, {})));
  }

  Result<> configure(MountOptions given) override {
    Options wanted = options();
    TRY(given.for_each([&](MountOption option) -> Result<> {
      if (option.name == "uid") return wanted.user = TRY(option.number()), Result<>();
      if (option.name == "gid") return wanted.group = TRY(option.number()), Result<>();
      if (option.name == "mode") return wanted.mode = TRY(option.number(8)) & 07777, Result<>();
      if (option.name == "ptmxmode")
        return wanted.master_mode = TRY(option.number(8)) & 07777, Result<>();
      if (option.name != "newinstance" && option.name != "max") return Error(EINVAL);
      return UNIMPLEMENTED(EINVAL, "mount", "separate instances of devpts");
    }));
    *options_.lock() = wanted;
    if (auto master = directory().lookup(Name("ptmx")))
      (*master)->inode().set_permissions(wanted.master_mode);
    return {};
  }

  void print_options(TextSink& text) const override {
    Options now = options();
    if (now.user) text.print(",uid=%u", *now.user);
    if (now.group) text.print(",gid=%u", *now.group);
    text.print(",mode=%03o,ptmxmode=%03o", now.mode, now.master_mode);
  }

  Capacity capacity() override { return {}; }

 private:
  mutable Guarded<Options> options_;
};

Mount* devpts_mount;
DevptsSuperblock& devpts() { return static_cast<DevptsSuperblock&>(devpts_mount->superblock()); }

const FileSystemType type("devpts", [] { return devpts_mount->clone(devpts_mount->root()); });

FixedText<12> name_of(u32 device) {
  FixedText<12> name;
  name.print("%u", minor_of(device));
  return name;
}

// The master was opened as DIRECTORY/ptmx, where that is devpts or has it on DIRECTORY/pts.
Mount& mount_beside(const Path& master) {
  Path found = master;
  if (Directory* parent = master.dentry->parent(); parent && &parent->superblock() != &devpts()) {
    if (auto pts = parent->lookup(Name("pts"))) found = Path::of(*master.mount, **pts);
    static_cast<void>(found.cross_mounts([](Mount& mount) { return mount.enter(); }));
  }
  return &found.mount->superblock() == &devpts() ? *found.mount : *devpts_mount;
}

}  // namespace

Result<> start_devpts() {
  devpts_mount = TRY(TRY(make_ref<DevptsSuperblock>())->start(0755)).leak();
  return devpts().add("ptmx", device_number(TTYAUX_MAJOR, 2), 0, 0, 0);
}

Result<> add_slave_node(u32 device) {
  const Credentials& who = current_caller().credentials();
  DevptsSuperblock::Options options = devpts().options();
  return devpts().add(name_of(device).view(), device, options.mode,
                      options.user.value_or(who.user.fs), options.group.value_or(who.group.fs));
}

// Root may have removed it already.
void remove_slave_node(u32 device) {
  auto text = name_of(device);
  Name name(text.view());
  if (auto node = devpts().directory().lookup(name))
    static_cast<void>(devpts().directory().remove(name, **node));
}

Result<Path> find_slave_node(u32 device, const Path* master) {
  Dentry& node = *TRY(devpts().directory().lookup(Name(name_of(device).view())));
  return Path::of(master ? mount_beside(*master) : *devpts_mount, node);
}
