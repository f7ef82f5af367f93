// The extended attributes of one inode.
#pragma once

#include "fs/vfs/acl.hh"
#include "kernel/cred/capabilities.hh"
#include "kernel/lib/list.hh"
#include "kernel/sync/epoch.hh"
#include "kernel/sync/spinlock.hh"

struct AttributeChange;

class Xattrs : Pinned {
 public:
  struct Attribute final : Retirable, SlabAllocated<Attribute> {
    Attribute(HeapArray<char> name, HeapArray<u8> value)
        : name(std::move(name)), value(std::move(value)) {}

    HeapArray<char> name;  // with its terminator
    HeapArray<u8> value;
    u8 place = 0;  // for a file system that stores it
    ListLink<Attribute> link;
  };
  using All = List<Attribute, &Attribute::link>;

  explicit Xattrs(Inode& inode) : inode_(inode) {}
  ~Xattrs();

  // `flags` are XATTR_CREATE and XATTR_REPLACE.
  Result<> set(std::string_view name, HeapArray<u8> value, int flags);
  Result<> remove(std::string_view name);
  // These return the size, and with an empty buffer do only that. ERANGE if it is too small.
  Result<size_t> get(std::string_view name, IoBuffer& to);
  Result<size_t> list(IoBuffer& to, bool with_trusted);

  // What security.capability grants. These write nothing unless the attribute is there.
  std::optional<FileCapabilities> capabilities();
  void drop_capabilities();

  // Null if there is no such list. It is good until the next safe point. Acquire: pairs with
  // note_presence().
  const HeapArray<u8>* acl(Acl::Kind kind) const { return acls_[kind].load(acquire); }
  // These two change the inode too, so that its mode and its list always agree.
  Result<> replace_acl(Acl::Kind kind, HeapArray<u8> list, const AttributeChange& along);
  Result<> change_mode(const AttributeChange& wanted);

  // For a file system that stores them. Of those whose names start with "system.", programs see
  // only the access control lists.
  Result<> add_stored(std::string_view name, std::span<const u8> value, u8 place);
  // Calls visit(const All&), which must not sleep.
  void inspect(auto visit) { visit(*all_.lock()); }

 private:
  static Result<Attribute*> create(std::string_view name, HeapArray<u8> value);
  Result<> change(All& all, Attribute* old, Attribute* fresh);
  void note_presence(Attribute& attribute, bool is_present);
  static Attribute* find(All& all, std::string_view name);

  Inode& inode_;
  Guarded<All> all_;
  std::atomic<bool> has_capabilities_ = false;
  std::array<std::atomic<const HeapArray<u8>*>, Acl::kKinds> acls_{};
};

// What a superblock is asked to admit. Either attribute may be null, or both the same, and `all`
// still has the old.
struct XattrChange {
  const Xattrs::All& all;
  const Xattrs::Attribute* old;
  Xattrs::Attribute* fresh;
};
