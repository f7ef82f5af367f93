#include "fs/vfs/inode.hh"

#include "fs/vfs/changes.hh"
#include "fs/vfs/inode_extras.hh"

namespace {

PER_CORE PerCore<u64> inodes_made;

// Consecutive on one core, and far apart for cores that have made as many inodes as each other.
u64 serial_of(u64 number) { return number / kMaxCores + number % kMaxCores * 101; }

}  // namespace

u64 allocate_inode_number() {
  u64 count = inodes_made.get() + 1;
  inodes_made.set(count);
  return count * kMaxCores + this_core();
}

Inode::Inode(const InodeAttributes& attributes, Class own_class)
    : PageSource(Mode::kScalable),
      class_(own_class),
      marks_(attributes.superblock->traits.observes_changes ? kObserved : 0),
      type_(attributes.mode & S_IFMT),
      number_(attributes.number ? attributes.number : allocate_inode_number()),
      superblock_(*attributes.superblock),
      counters(serial_of(number_), attributes.links, timestamp_now()),
      mode_(attributes.mode),
      user_(attributes.user),
      group_(attributes.group) {}

void Inode::become_root() {
  superblock_.ref();
  is_root_ = true;
}

Inode::~Inode() {
  if (extras()) [[unlikely]]
    delete extras();
  if (is_root_) superblock_.unref();
}

Result<InodeExtras*> Inode::make_extras() {
  InodeExtras* existing = extras();
  if (existing) return existing;
  InodeExtras* made = TRY(or_no_memory(new InodeExtras(*this)));
  if (extras_.compare_exchange_strong(existing, made)) return made;
  delete made;
  return existing;
}

[[gnu::noinline]] Result<> Inode::permit_by_class(const Credentials& who, u32 wanted) const {
  u32 granted = mode();
  if (who.can(CAP_DAC_OVERRIDE) &&
      (!(wanted & kMayExecute) || is_directory() || granted & (S_IXUSR | S_IXGRP | S_IXOTH))) {
    return {};
  }
  if (who.can(CAP_DAC_READ_SEARCH) && (is_directory() ? !(wanted & kMayWrite) : wanted == kMayRead))
    return {};
  if (who.user.fs == user()) {
    granted >>= 6;
  } else if (const auto* list = has_mark(kHasAcl) ? extras()->xattrs.acl(Acl::kAccess) : nullptr;
             list && granted & S_IRWXG) {  // as on Linux, an empty mask turns the list off
    granted = Acl(*list).grants(*this, who, wanted) ? wanted : 0;
  } else if (who.in_group(group())) {
    granted >>= 3;
  }
  if (wanted & ~granted && !exempts_caller()) return Error(EACCES);
  return {};
}

void Inode::set_permissions(u32 permissions) {
  u32 wanted = type() | (permissions & ~S_IFMT);
  if (mode() != wanted) mode_.store(wanted, relaxed);
  changes::note_attributes(*this);
}

void Inode::set_owner(u32 new_user, u32 new_group) {
  if (user() != new_user) user_.store(new_user, relaxed);
  if (group() != new_group) group_.store(new_group, relaxed);
  changes::note_attributes(*this);
}

// Without group execution, the set-group-ID bit grants nothing, and a member of the group leaves
// it.
void Inode::drop_set_id_bits(const Credentials& who) {
  bool keeps_group = !(mode() & S_IXGRP) && (who.can(CAP_FSETID) || who.in_group(group()));
  set_permissions(mode() & ~(S_ISUID | (keeps_group ? 0 : S_ISGID)));
}

void Inode::describe(Status& status, u32 fields) {
  status.st_dev = superblock_.device();
  status.st_ino = number_;
  status.st_mode = mode();
  status.st_uid = user();
  status.st_gid = group();
  Contents contents = describe_contents(fields & STATX_SIZE);
  status.st_size = static_cast<i64>(contents.size);
  status.st_rdev = contents.represented_device;

  constexpr u32 kOfLinks = STATX_NLINK | STATX_CTIME;
  constexpr u32 kOfContents = STATX_BLOCKS | STATX_ATIME | STATX_MTIME | STATX_CTIME;
  constexpr i64 kBlocksPerPage = kPageSize / 512;
  auto [links, pages] = counters.totals({(fields & kOfLinks) != 0, (fields & kOfContents) != 0});
  status.st_nlink = fields & STATX_NLINK ? std::max<i64>(links.count, 0) : 0;
  Timestamp relinked = links.stamps[InodeCounters::kChanged];
  i64 page_count = std::max<i64>(pages.count, 0) + contents.stored_pages;
  status.st_blocks = fields & STATX_BLOCKS ? page_count * kBlocksPerPage : 0;
  status.set_times(
      fields & STATX_ATIME ? counters.time(pages, InodeCounters::kAccessed) : 0,
      fields & STATX_MTIME ? counters.time(pages, InodeCounters::kChanged) : 0,
      fields & STATX_CTIME ? std::max(relinked, pages.stamps[InodeCounters::kChanged]) : 0);
}
