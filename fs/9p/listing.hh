// A directory's entries, as the server gave them at one time. They are in order of their hashes,
// which serve as positions, so a reader can go on in a newer listing.
#pragma once

#include "fs/9p/fid.hh"
#include "fs/vfs/directory.hh"
#include "kernel/lib/tree.hh"

namespace p9 {

class HostListing final : public Work, public SlabAllocated<HostListing> {
 public:
  // It may sleep.
  Result<> load(Fid& directory);
  void show(Listing& listing) const;
  // Deletes it, in deferred work, since it may be long.
  void discard() { queue(); }

 private:
  // Its name follows it in memory.
  struct Item {
    TreeLink<Item> link;
    u64 hash, number;
    u32 type;
    u8 length;

    char* name() { return reinterpret_cast<char*>(this + 1); }
  };
  static bool precedes(const Item& one, const Item& other) { return one.hash < other.hash; }
  using Items = Tree<Item, &Item::link, precedes>;

  Result<> add(const Entry& entry);
  void run() override;

  Items items_;
};

}  // namespace p9
