// What each inode of a share has, whatever its type: ways to reach it on the server, and what the
// server last said of it.
#pragma once

#include "fs/9p/fid.hh"
#include "fs/9p/inquiry.hh"
#include "kernel/lib/tree.hh"

namespace p9 {

class Node : Pinned {
 public:
  // These need the tree's lock.

  // A *route* is a fid that was walked to by one of the node's names.
  Result<> set_route(const Dentry& name, Ref<Fid> fid);
  void drop_route(const Dentry& name);
  Ref<Fid> route_by(const Dentry& name) const;

  // The route that was last found right. Null if there is none.
  Ref<Fid> any_fid() const;
  // When the server was asked, the last time that a route was found right.
  Nanoseconds confirmed_at() const { return confirmed_at_.load(); }
  // The guest has changed it, so the attributes are no longer the server's.
  void doubt() { examined_at_.store(0); }
  // The guest has taken away one of its names. It needs the tree's lock.
  void note_unlinked();
  // It has lost its last name, and the server can no longer be told of any change but a write.
  bool is_orphan() const { return is_orphan_.load(); }

  // The rest may sleep, and the caller has a reference.

  // Gives a new node its attributes.
  Result<> begin(const Attributes& attributes, Nanoseconds asked);
  // Takes fresh attributes through a fid that a name has led to. ESTALE if they are another file's.
  // The result says whether the time of change is as it was, and so the file's names are too.
  Result<bool> confirm_unchanged(Fid& fid);
  Result<> confirm(Fid& fid) { return Error(confirm_unchanged(fid).error()); }
  Result<> change(const AttributeChange& change);
  // A route that leads to this file, and to no other that has taken its name. ESTALE if none does.
  // It needs the mutex.
  Result<Ref<Fid>> sure_fid() const;

  Inode& inode;
  // Held to use or change its attributes, to rely on a route, and to take one of its names away.
  Mutex& mutex;
  // For the share's table of nodes.
  TreeLink<Node> by_number;
  Ref<Superblock> entered_in;
  bool has_its_number = false;

 protected:
  Node(Inode& inode, Mutex& mutex) : inode(inode), mutex(mutex) {}
  ~Node();

  // "Would block", unless the attributes are this call's, or else recent and `may_be_recent`.
  Result<> require_attributes(bool may_be_recent) const;

  // These are called with the mutex held.

  // The server is about to be asked for the attributes, or told of new ones.
  virtual void settle() {}
  // A fid that is open, and so does not depend on any name.
  virtual Ref<Fid> open_fid() { return nullptr; }
  // `has_changed` goes by the times and the size. ESTALE if it must be another file.
  enum class Occasion : bool { kOpenFile, kLookup };
  virtual Result<> adopt_contents(const Attributes& attributes, bool has_changed,
                                  Occasion occasion);

  // As the server last had them.
  std::atomic<u64> reported_size_ = 0;
  u32 reported_mode_ = inode.mode();  // under the mutex

 private:
  struct Route : SlabAllocated<Route> {
    const Dentry* name = nullptr;  // only compared
    Ref<Fid> fid;
    ListLink<Route> link;
  };

  Route* find_route(const Dentry& name) const;
  Ref<Fid> nth_fid(size_t skipped) const;
  bool is_described_by(const Attributes& attributes) const;
  Result<bool> examine(Fid& fid, Occasion occasion);
  Result<bool> adopt(const Attributes& found, Nanoseconds asked, Occasion occasion);
  Result<> refresh();

  List<Route, &Route::link> routes_;
  std::atomic<const Fid*> confirmed_fid_ = nullptr;  // only compared
  std::atomic<Nanoseconds> confirmed_at_ = 0, examined_at_ = 0;
  std::atomic<bool> is_orphan_ = false;
  Timestamp modified_ = 0, changed_ = 0;  // under the mutex
};

Node& node_of(Inode& inode);

}  // namespace p9
