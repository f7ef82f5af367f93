#include "fs/9p/listing.hh"

#include "kernel/sched/pacer.hh"

namespace p9 {

// A listing that never ends runs out of memory, and meanwhile its reader can be killed.
Result<> HostListing::load(Fid& directory) {
  Ref<Fid> open = TRY(directory.open(O_RDONLY | O_DIRECTORY));
  auto buffer = TRY(HeapArray<u8>::create(kPageSize));
  for (u64 offset = 0; !interrupted(current_thread(), Interrupt::kFatalSignal);) {
    Decoder entries({buffer.data(), TRY(open->read_directory(offset, buffer))});
    if (entries.empty()) return {};
    while (!entries.empty()) {
      Entry entry = TRY(take_entry(entries));
      offset = entry.header.next_offset;
      if (entry.name != "." && entry.name != "..") TRY(add(entry));
    }
  }
  return Error(EINTR);
}

Result<> HostListing::add(const Entry& entry) {
  constexpr unsigned kTypeShift = 12;
  if (!may_allocate(Use::kObject)) return Error(ENOMEM);
  void* memory = TRY(or_no_memory(allocate_bytes(sizeof(Item) + entry.name.size())));
  auto* item = ::new (memory) Item{.hash = Name(entry.name).hash(),
                                   .number = entry.header.qid.number,
                                   .type = u32{entry.header.type} << kTypeShift & S_IFMT,
                                   .length = static_cast<u8>(entry.name.size())};
  entry.name.copy(item->name(), entry.name.size());
  items_.insert(item);
  return {};
}

void HostListing::show(Listing& listing) const {
  Item* seen =
      items_.last_that([from = listing.position()](Item& item) { return item.hash < from; });
  for (Item* item = seen ? Items::after(seen) : items_.front(); item; item = Items::after(item)) {
    if (!listing.add(item->hash, {item->name(), item->length}, item->type, item->number)) return;
  }
}

void HostListing::run() {
  for (Pacer pacer(256); Item* item = items_.front(); pacer.step()) {
    items_.remove(item);
    free_object(item);
  }
  delete this;
}

}  // namespace p9
