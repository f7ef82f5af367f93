#include "fs/memfs/superblock.hh"

#include <linux/magic.h>

#include "fs/memfs/directory.hh"
#include "fs/memfs/file.hh"
#include "fs/mount/types.hh"
#include "fs/vfs/special_node.hh"
#include "fs/vfs/symbolic_link.hh"
#include "kernel/log/unimplemented.hh"
#include "kernel/mem/vmstat.hh"

constinit const Superblock::Traits MemfsSuperblock::kTmpfs = {
    .type = "tmpfs", .magic = TMPFS_MAGIC, .has_xattrs = true, .is_shmem = true};

namespace {

constexpr u32 kOpenToAll = S_ISVTX | 0777;
constexpr u64 kLargestLimit = u64{1} << 60;

const FileSystemType tmpfs("tmpfs",
                           [] { return mount_memfs(MemfsSuperblock::kTmpfs, kOpenToAll); });
const FileSystemType ramfs("ramfs", [] {
  return mount_memfs({.type = "ramfs", .magic = RAMFS_MAGIC, .has_xattrs = true}, kOpenToAll);
});

PerCoreCounter& all_pages(const Superblock& superblock) {
  return superblock.traits.is_shmem ? vmstat.shmem_pages : vmstat.file_pages;
}

// The options of Linux's tmpfs that ask for what is always so here, or for what cannot be had.
Result<> check_fixed_option(MountOption option) {
  auto [name, value] = option;
  if (!value ? name == "noswap" || name == "inode64"
             : (name == "huge" && value == "never") || (name == "mpol" && value == "default")) {
    return {};
  }
  if (name == "huge" || name == "mpol" || name == "inode32" || name.contains("quota"))
    return UNIMPLEMENTED(EINVAL, "mount", "tmpfs with huge pages, placement, quotas or inode32");
  return Error(EINVAL);
}

}  // namespace

Result<Ref<Mount>> mount_memfs(const Superblock::Traits& traits, u32 permissions) {
  return TRY(make_ref<MemfsSuperblock>(traits))->start(permissions);
}

Result<Ref<Mount>> MemfsSuperblock::start(u32 permissions) {
  TRY(pages_.allocate_shares());
  TRY(names.allocate_shares());
  static_cast<void>(names.take(1));  // there is no limit yet
  return Mount::create(TRY(create_inode({this, S_IFDIR | permissions, 0, 0, 2}, 0, {})));
}

[[gnu::flatten]] Result<Ref<Inode>> MemfsSuperblock::create_inode(const InodeAttributes& attributes,
                                                                  u32 device,
                                                                  std::string_view target) {
  switch (attributes.mode & S_IFMT) {
    case S_IFREG: return make_ref<MemfsFile>(attributes);
    case S_IFDIR: return make_ref<MemfsDirectory>(attributes);
    case S_IFLNK: return SymbolicLink::create(attributes, target);
    case S_IFCHR:
    case S_IFBLK: return make_ref<SpecialNode>(attributes, device);
    case S_IFIFO:
    case S_IFSOCK: return make_ref<SpecialNode>(attributes, 0);
  }
  return Error(EINVAL);
}

Result<> MemfsSuperblock::Settings::parse(MountOption option) {
  changes_root |= option.name == "mode" || option.name == "uid" || option.name == "gid";
  if (option.name == "size") {
    u64 bytes = TRY(option.amount(memory_usage().total_pages << kPageShift));
    pages = bytes / kPageSize + (bytes % kPageSize != 0);
  } else if (option.name == "nr_blocks") {
    pages = TRY(option.amount());
  } else if (option.name == "nr_inodes") {
    names = TRY(option.amount());
  } else if (option.name == "mode") {
    permissions = TRY(option.number(8)) & 07777;
  } else if (option.name == "uid") {
    user = TRY(option.number());
  } else if (option.name == "gid") {
    group = TRY(option.number());
  } else {
    return check_fixed_option(option);
  }
  return std::max(pages, names) <= kLargestLimit ? Result<>() : Error(EINVAL);
}

MemfsSuperblock::Settings MemfsSuperblock::settings() const {
  return {pages_.limit(), names.limit(), root().mode() & 07777, root().user(), root().group()};
}

Result<> MemfsSuperblock::apply(const Settings& wanted) {
  auto fits = [](Quota& quota, u64 limit) {
    return limit == Quota::kUnlimited || limit == quota.limit() || quota.used() <= limit;
  };
  auto all_fits = [&] { return fits(pages_, wanted.pages) && fits(names, wanted.names); };
  if (!all_fits() && !await_released_references(all_fits)) return Error(EINVAL);
  pages_.set_limit(wanted.pages);
  names.set_limit(wanted.names);
  if (!wanted.changes_root) return {};
  root().set_owner(wanted.user, wanted.group);
  root().set_permissions(wanted.permissions);
  return {};
}

Result<> MemfsSuperblock::configure(MountOptions options) {
  Settings wanted = settings();
  TRY(options.for_each([&](MountOption option) { return wanted.parse(option); }));
  return apply(wanted);
}

void MemfsSuperblock::print_options(TextSink& text) const {
  Settings now = settings();
  if (now.pages) text.print(",size=%luk", now.pages * (kPageSize / 1024));
  if (now.names) text.print(",nr_inodes=%lu", now.names);
  if (now.permissions != kOpenToAll) text.print(",mode=%03o", now.permissions);
  if (now.user) text.print(",uid=%u", now.user);
  if (now.group) text.print(",gid=%u", now.group);
}

bool MemfsSuperblock::charge_page() {
  if (!pages_.take(1)) return false;
  all_pages(*this).add(1);
  return true;
}

void MemfsSuperblock::uncharge_pages(u64 count) {
  pages_.give_back(static_cast<i64>(count));
  all_pages(*this).add(-static_cast<i64>(count));
}

u64 MemfsSuperblock::free_pages() {
  u64 free = memory_usage().free_for_files, limit = pages_.limit();
  return limit ? std::min(free, limit - std::min(limit, pages_.used())) : free;
}

// Without a limit, memory is the only bound. With one, the figure is exact, and so has to wait for
// the pages of the files that have just been removed.
Superblock::Capacity MemfsSuperblock::capacity() {
  u64 limit = pages_.limit();
  if (limit && pages_.used()) await_released_references([this] { return pages_.used() == 0; });
  u64 memory = memory_usage().total_pages;
  u64 inodes = names.limit() ?: memory * (kPageSize / sizeof(MemfsFile));
  return {.blocks = limit ?: memory,
          .free_blocks = limit ? limit - std::min(limit, pages_.used()) : free_pages(),
          .inodes = inodes,
          .free_inodes = inodes - std::min(inodes, names.used())};
}

void MemfsSuperblock::dismantle() { static_cast<MemfsDirectory&>(root()).remove_everything(); }
