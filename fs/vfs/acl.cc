#include "fs/vfs/acl.hh"

#include <linux/posix_acl.h>
#include <linux/posix_acl_xattr.h>

#include "fs/vfs/changes.hh"
#include "fs/vfs/inode_extras.hh"

namespace {

constexpr u32 kCompactVersion = 1, kNoId = ACL_UNDEFINED_ID;
constexpr u16 kNamed = ACL_USER | ACL_GROUP, kRequired = ACL_USER_OBJ | ACL_GROUP_OBJ | ACL_OTHER;
constexpr u32 kPermissions = S_IRWXU | S_IRWXG | S_IRWXO;

bool is_known(u16 tag) { return std::has_single_bit(tag) && tag <= ACL_OTHER; }

Result<HeapArray<u8>> copy_of(const HeapArray<u8>& list) {
  HeapArray<u8> copy = TRY(HeapArray<u8>::create(list.size()));
  std::ranges::copy(list, copy.begin());
  return copy;
}

}  // namespace

std::optional<Acl::Kind> Acl::kind_named(std::string_view name) {
  for (Kind kind : {kAccess, kDefault}) {
    if (name == kNames[kind]) return kind;
  }
  return std::nullopt;
}

// Calls visit(Head&, u32 id). False if the bytes end inside an entry.
bool Acl::for_each(auto visit) const {
  for (std::span rest = bytes_.subspan(sizeof kCompactVersion); !rest.empty();) {
    if (rest.size() < sizeof(Head)) return false;
    Head& head = *reinterpret_cast<Head*>(rest.data());
    size_t size = sizeof head + (head.tag & kNamed ? sizeof kNoId : 0);
    if (rest.size() < size) return false;
    visit(head, head.tag & kNamed ? load_unaligned<u32>(&head + 1) : kNoId);
    rest = rest.subspan(size);
  }
  return true;
}

Result<HeapArray<u8>> Acl::pack(std::span<const u8> given) {
  using Entry = posix_acl_xattr_entry;
  if (given.empty()) return HeapArray<u8>();
  if (given.size() < sizeof(posix_acl_xattr_header)) return Error(EINVAL);
  if (load_unaligned<u32>(given.data()) != POSIX_ACL_XATTR_VERSION) return Error(EOPNOTSUPP);
  given = given.subspan(sizeof(posix_acl_xattr_header));
  if (given.size() % sizeof(Entry)) return Error(EINVAL);
  if (given.empty()) return HeapArray<u8>();

  std::span entries(reinterpret_cast<const Entry*>(given.data()), given.size() / sizeof(Entry));
  auto size_of = [](const Entry& each) { return each.e_tag & kNamed ? sizeof each : sizeof(Head); };
  size_t size = sizeof kCompactVersion;
  for (const Entry& each : entries) {
    if (!is_known(each.e_tag) || (each.e_tag & kNamed && each.e_id == kNoId)) return Error(EINVAL);
    size += size_of(each);
  }
  HeapArray<u8> list = TRY(HeapArray<u8>::create(size));
  u8* end = list.data();
  auto append = [&](const void* from, size_t count) { copy_bytes(end, from, count), end += count; };
  append(&kCompactVersion, sizeof kCompactVersion);
  for (const Entry& each : entries) append(&each, size_of(each));
  return list;
}

size_t Acl::unpacked_size() const {
  size_t size = sizeof(posix_acl_xattr_header);
  for_each([&](Head&, u32) { size += sizeof(posix_acl_xattr_entry); });
  return size;
}

Result<> Acl::unpack(IoBuffer& to) const {
  posix_acl_xattr_header header = {POSIX_ACL_XATTR_VERSION};
  Result<> written = to.put(&header, sizeof header);
  for_each([&](Head& head, u32 id) {
    posix_acl_xattr_entry entry = {head.tag, head.rights, id};
    if (written) written = to.put(&entry, sizeof entry);
  });
  return written;
}

// The tags ascend, only those that name somebody repeat, and those need a mask.
bool Acl::is_valid() const {
  if (bytes_.size() < sizeof(u32) || load_unaligned<u32>(bytes_.data()) != kCompactVersion)
    return false;
  u16 seen = 0;
  bool is_sound = true;
  bool is_whole = for_each([&](Head& head, u32) {
    is_sound &= is_known(head.tag) && head.rights <= S_IRWXO &&
                seen < (head.tag & kNamed ? 2 * head.tag : head.tag);
    seen |= head.tag;
  });
  return is_whole && is_sound && (seen & kRequired) == kRequired &&
         (seen & ACL_MASK || !(seen & kNamed));
}

u16* Acl::rights_of(u16 tag) const {
  u16* found = nullptr;
  for_each([&](Head& head, u32) {
    if (head.tag == tag) found = &head.rights;
  });
  return found;
}

bool Acl::is_minimal() const { return !rights_of(ACL_MASK); }

// From the mode's lowest three bits to its highest.
std::array<u16*, 3> Acl::rights_in_mode() const {
  return {rights_of(ACL_OTHER), rights_of(ACL_MASK) ?: rights_of(ACL_GROUP_OBJ),
          rights_of(ACL_USER_OBJ)};
}

u32 Acl::permissions() const {
  auto [others, group, owner] = rights_in_mode();
  return *owner << 6 | *group << 3 | *others;
}

void Acl::set_permissions(u32 permissions) const {
  for (u16* rights : rights_in_mode()) *rights = permissions & S_IRWXO, permissions >>= 3;
}

// The first entry that names the user decides. Failing that, any one of the caller's groups may
// grant it all, and only a caller who is in none of them counts among the others.
bool Acl::grants(const Inode& inode, const Credentials& who, u32 wanted) const {
  std::optional<bool> as_user, as_member;
  for_each([&](Head& head, u32 id) {
    auto is_enough = [&] { return !(wanted & ~head.rights); };
    if (head.tag == ACL_USER && id == who.user.fs && !as_user) as_user = is_enough();
    if ((head.tag == ACL_GROUP && who.in_group(id)) ||
        (head.tag == ACL_GROUP_OBJ && who.in_group(inode.group()))) {
      as_member = as_member.value_or(false) || is_enough();
    }
  });
  if (!as_user && !as_member) return !(wanted & ~inode.mode());
  return (as_user ? *as_user : *as_member) && !(wanted & ~(inode.mode() >> 3));
}

Result<> set_acl(Inode& inode, const Credentials& who, Acl::Kind kind, HeapArray<u8> list) {
  if (kind == Acl::kDefault && !inode.is_directory()) return Error(list.empty() ? 0 : EACCES);
  if (!inode.owned_by(who)) return Error(EPERM);
  if (!list.empty() && !Acl(list).is_valid()) return Error(EINVAL);
  AttributeChange change;
  if (kind == Acl::kAccess && !list.empty()) {
    bool keeps_group = who.can(CAP_FSETID) || who.in_group(inode.group());
    u32 kept = S_ISUID | S_ISVTX | (keeps_group ? S_ISGID : 0);
    change.permissions = (inode.mode() & kept) | Acl(list).permissions();
    if (Acl(list).is_minimal()) list = {};
  }
  return TRY(inode.make_extras())->xattrs.replace_acl(kind, std::move(list), change);
}

u32 umask_in(const Inode& directory, u32 umask) {
  const HeapArray<u8>* list = directory.extras()->xattrs.acl(Acl::kDefault);
  return list ? kPermissions & ~Acl(*list).permissions() : umask;
}

Result<> inherit_acls(const Inode& directory, Inode& made) {
  const HeapArray<u8>* list = directory.extras()->xattrs.acl(Acl::kDefault);
  if (!list || made.is_link()) return {};
  auto give = [&](Acl::Kind kind) -> Result<> {
    HeapArray<u8> copy = TRY(copy_of(*list));
    if (kind == Acl::kAccess) Acl(copy).set_permissions(made.mode());
    TRY(TRY(made.make_extras())->xattrs.replace_acl(kind, std::move(copy), {}));
    changes::note_attributes(made);
    return {};
  };
  if (made.is_directory()) TRY(give(Acl::kDefault));
  return Acl(*list).is_minimal() ? Result<>() : give(Acl::kAccess);
}
