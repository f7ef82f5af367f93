// POSIX access control lists, which an inode keeps among its extended attributes.
//
// The mode is the truth for the owner, the mask and the others. So a check reads only entries that
// chmod leaves alone, and takes no lock.
#pragma once

#include <linux/xattr.h>

#include "fs/io/io_buffer.hh"
#include "kernel/cred/credentials.hh"
#include "kernel/mem/slab.hh"

class Inode;

// A view of a list in its compact form, which is also how ext4 stores it. An entry has an ID there
// only if it names a user or a group.
class Acl {
 public:
  enum Kind : u8 { kAccess, kDefault, kKinds };
  static constexpr std::array<std::string_view, kKinds> kNames = {XATTR_NAME_POSIX_ACL_ACCESS,
                                                                  XATTR_NAME_POSIX_ACL_DEFAULT};
  static std::optional<Kind> kind_named(std::string_view name);

  explicit Acl(const HeapArray<u8>& bytes) : bytes_(bytes.data(), bytes.size()) {}

  // From the form that programs use, and back. A list with no entries becomes no bytes.
  static Result<HeapArray<u8>> pack(std::span<const u8> given);
  size_t unpacked_size() const;
  Result<> unpack(IoBuffer& to) const;

  // The other calls need this to be so.
  bool is_valid() const;
  // Whether it says no more than a mode can.
  bool is_minimal() const;
  u32 permissions() const;
  void set_permissions(u32 permissions) const;
  // For anyone but the inode's owner. `wanted` is a union of kMay bits.
  bool grants(const Inode& inode, const Credentials& who, u32 wanted) const;

 private:
  struct Head {
    u16 tag, rights;
  };
  bool for_each(auto visit) const;
  u16* rights_of(u16 tag) const;
  std::array<u16*, 3> rights_in_mode() const;

  std::span<u8> bytes_;
};

// For setxattr and removexattr, with a packed list or with none.
Result<> set_acl(Inode& inode, const Credentials& who, Acl::Kind kind, HeapArray<u8> list);

// For a new inode in a directory that is marked kHasAcl. A default list takes the umask's place.
u32 umask_in(const Inode& directory, u32 umask);
Result<> inherit_acls(const Inode& directory, Inode& made);
