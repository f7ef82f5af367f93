#include "fs/ext4/file_system.hh"

#include <linux/magic.h>

#include "fs/cache/cached_file.hh"
#include "fs/cache/flusher.hh"
#include "fs/devfs/devices.hh"
#include "fs/ext4/eviction.hh"
#include "fs/mount/types.hh"
#include "kernel/cred/caller.hh"
#include "kernel/log/unimplemented.hh"
#include "kernel/sched/errand.hh"

namespace ext4 {
namespace {

constexpr auto kExclusive = block::Device::Use::kExclusive;

const FileSystemType type("ext4", FileSystem::mount);

// Those that are writing.
Guarded<List<FileSystem, &FileSystem::among_mounted>, Mutex> writing;

const Hook sync_all(sync_hooks, [] {
  for (auto all = writing.lock(); FileSystem & each : *all) static_cast<void>(each.sync());
});

}  // namespace

FileSystem::FileSystem(block::Device& device)
    : MemfsSuperblock({.type = "ext4",
                       .magic = EXT4_SUPER_MAGIC,
                       .has_xattrs = true,
                       .observes_changes = true}),
      volume(device) {}

FileSystem::~FileSystem() = default;

Result<Ref<Mount>> FileSystem::mount(u32 number) {
  block::Device& device = *TRY(find_block_device(number));
  TRY(start_flusher());
  TRY(device.begin_use(kExclusive));
  Result<Ref<FileSystem>> self = make_ref<FileSystem>(device);
  if (!self) return device.end_use(kExclusive), Error(ENOMEM);
  Result<Ref<Mount>> mount = (*self)->open();
  if (mount) Eviction::enrol(**self), (*self)->is_enrolled_ = true;
  if (!mount) (*self)->leave_store();
  return mount;
}

Result<Ref<Mount>> FileSystem::open() {
  TRY(names.allocate_shares());
  TRY(log.start());
  TRY(numbers_.start());
  Holding locked(volume.mutex);
  TRY(volume.open());
  Ref<Inode> root = TRY(residents.load(kRootInode));
  if (!root->is_directory()) return volume.layout.damaged("inode", kRootInode);
  residents.note_loaded_name(node_of(*root));
  return Mount::create(std::move(root));
}

Result<u32> FileSystem::take_number() {
  Result<u32> number = numbers_.take();
  if (number) return number;
  return after_errand([self = Ref<FileSystem>(*this), core = this_core()] {
    auto has_any = [&] {
      self->volume.inodes.load_group_for(core);
      return self->numbers_.count_free() > 0;
    };
    return Result<>(Error(has_any() || self->await_releases(has_any) ? 0 : ENOSPC));
  });
}

Result<Ref<Inode>> FileSystem::create_inode(const InodeAttributes& attributes, u32 device,
                                            std::string_view target) {
  TRY(check_healthy());
  HeapArray<char> text;
  if (S_ISLNK(attributes.mode)) {
    if (target.empty()) return Error(ENOENT);
    if (target.size() >= volume.layout.block_size) return Error(ENAMETOOLONG);
    text = TRY(HeapArray<char>::create(target.size()));
    target.copy(text.data(), text.size());
  }
  u32 number = TRY(take_number());
  Node* node = new Node(*this, number);
  if (!node) return volume.inodes.give_back({number - 1, 1}), Error(ENOMEM);
  node->begin_new();
  node->xattrs.begin_new(*node);
  Timestamp now = timestamp_now();
  node->attributes = {attributes.mode, attributes.user, attributes.group, now, now, now};
  node->device = S_ISCHR(attributes.mode) || S_ISBLK(attributes.mode) ? device : 0;
  node->target = std::move(text);
  return make_inode(*node, attributes.links);
}

// A directory's times are stored with the terms that change it.
void FileSystem::changed(Inode& inode, Change change) {
  if (change != Change::kEntries) node_of(inode).note_change();
}

Result<> FileSystem::change_attributes(Inode& inode, const AttributeChange& change) {
  TRY(check_healthy());
  return Superblock::change_attributes(inode, change);
}

Result<> FileSystem::admit_xattr_change(Inode& inode, const XattrChange& change) {
  Node& node = node_of(inode);
  return node.xattrs.admit(node, change);
}

Result<> FileSystem::sync() {
  Result<> written = CachedFile::write_back_all(this);
  TRY(committer.commit());
  return written;
}

Space::Claim FileSystem::callers_claim() {
  return serving_root() ? Space::Claim::kRoot : Space::Claim::kUser;
}

// The flusher lets go of removed files, and they expire a few epochs later.
bool FileSystem::await_releases(auto done) {
  CachedFile::tend_all();
  return await_released_references([&] { return !committer.commit() || done(); }) && done();
}

Result<> FileSystem::await_space(i64 blocks, Space::Claim claim) {
  auto has_room = [&] {
    if (Holding locked(volume.mutex); volume.is_writing() && volume.has_blocks_in_journal()) {
      if (Result<> written = volume.checkpoint(); !written)
        static_cast<void>(volume.fail(written.error()));
    }
    return volume.space.reserve(blocks, claim) && (volume.space.unreserve(blocks), true);
  };
  return await_releases(has_room) ? Result<>() : Error(volume.has_failed() ? EROFS : ENOSPC);
}

Superblock::Capacity FileSystem::capacity() {
  const Layout& layout = volume.layout;
  u64 usable = volume.space.usable();
  auto in_pages = [&](u64 blocks) { return layout.offset_of(blocks) >> kPageShift; };
  return {.blocks = in_pages(usable - std::min(usable, layout.count_system_blocks())),
          .free_blocks = in_pages(volume.space.count_free()),
          .inodes = layout.super.inodes,
          .free_inodes = numbers_.count_free(),
          .blocks_for_root = in_pages(volume.space.kept_for_root())};
}

Result<> FileSystem::configure(MountOptions options) {
  Nanoseconds period = committer.period;
  TRY(options.for_each([&](MountOption option) -> Result<> {
    auto [name, value] = option;
    if (name == "commit") {
      constexpr u32 kDefault = 5;
      period = (TRY(option.number()) ?: kDefault) * kSecond;
    } else if (kChecked && name == "plant_missing_flush") {
      volume.journal.plants_missing_flush = true;
    } else if (!(name == "data" && value == "ordered") &&
               !((name == "barrier" || name == "acl" || name == "user_xattr") && !value) &&
               !(name == "errors" && value == "remount-ro")) {
      return UNIMPLEMENTED(EINVAL, "mount", "options of ext4 that docs/mounts.md does not list");
    }
    return {};
  }));
  committer.period = period;
  return {};
}

void FileSystem::print_options(TextSink& text) const {
  text.print(",errors=remount-ro,commit=%ld,data=ordered", committer.period / kSecond);
}

Result<> FileSystem::prepare_for(u32 new_flags) {
  if (new_flags & (MS_SYNCHRONOUS | MS_DIRSYNC))
    return UNIMPLEMENTED(EINVAL, "mount", "ext4 with sync or dirsync");
  if (!(new_flags & MS_RDONLY) == volume.is_writing()) return {};
  return new_flags & MS_RDONLY ? end_writing() : begin_writing();
}

Result<> FileSystem::begin_writing() {
  {
    Holding locked(volume.mutex);
    TRY(volume.begin_writing());
    if (Result<> released = release_orphans(volume); !released) {
      static_cast<void>(volume.fail(released.error()));
      static_cast<void>(volume.end_writing());
      return released;
    }
  }
  committer.start();
  writing.lock()->push_back(this);
  return {};
}

// It waits for the files that have just been removed, so as to leave no orphan. Times of access are
// stored only now, or with some other change.
Result<> FileSystem::end_writing() {
  writing.lock()->remove(this);
  committer.stop();
  static_cast<void>(sync());  // what it could not write is in the kernel's log
  auto has_no_orphans = [this] {
    Holding locked(volume.mutex);
    return !volume.first_orphan;
  };
  if (!has_no_orphans()) await_releases(has_no_orphans);

  Holding locked(volume.mutex);
  residents.for_each([this](Node& node) {
    if (int error = !volume.has_failed() && node.refresh() ? node.store_with_data().error() : 0)
      static_cast<void>(volume.fail(error));
  });
  return volume.end_writing();
}

void FileSystem::leave_store() {
  Holding alone(leaving_);
  if (!std::exchange(has_device_, false)) return;
  if (is_enrolled_) Eviction::withdraw(*this);
  if (volume.is_writing()) static_cast<void>(end_writing());
  log.is_closed = true;
  {
    Holding locked(volume.mutex);
    residents.release_all();
  }
  static_cast<void>(committer.commit());  // which now only empties the logs
  volume.layout.device.end_use(kExclusive);
}

void FileSystem::dismantle() {
  leave_store();
  MemfsSuperblock::dismantle();
}

}  // namespace ext4
