#include "kernel/ipc/sysv/table.hh"

// A core's order of the slots goes through its own lines, then the next core's, and so on.

unsigned IpcDirectory::lines_per_core() {
  static_assert(kMaxCores <= kLines);
  return kLines / std::bit_ceil(core_count());
}

unsigned IpcDirectory::index_at(unsigned place) {
  unsigned lines = lines_per_core(), share = place / (lines * kSlotsInLine);
  unsigned line = ((this_core() + share) * lines + place % lines) % kLines;
  return place / lines % kSlotsInLine * kLines + line;
}

unsigned IpcDirectory::place_of(unsigned index) {
  unsigned lines = lines_per_core(), line = (index - this_core() * lines) % kLines;
  return (line / lines * kSlotsInLine + index / kLines) * lines + line % lines;
}

IpcObject* IpcDirectory::with_id(int id) const {
  IpcObject* object = id < 0 ? nullptr : at(id % kCapacity);
  return object && object->id_ == id ? object : nullptr;
}

// Acquire: both pair with insert().
IpcObject* IpcDirectory::with_key(int key) {
  IpcObject* object = bucket_for(key).first.load(acquire);
  while (object && (object->key_ != key || object->removed()))
    object = object->next_with_key_.load(acquire);
  return object;
}

Result<int> IpcDirectory::insert(IpcObject& object, const Credentials& caller, int key, int flags) {
  u32 user = caller.user.effective, group = caller.group.effective;
  *object.owners_.lock() = {user, group, user, group, flags & IpcObject::kPermissionBits};
  object.key_ = key;
  object.table_ = this;
  if (holder_) object.table_holder_ = Ref(*holder_);

  for (unsigned tries = 0; tries < kCapacity; tries++) {
    unsigned index = index_at((*first_free_)++ % kCapacity);
    u64 generation = slot(index).load(relaxed);
    if (object_in(generation)) continue;
    object.id_ = generation * kCapacity + index;
    if (!slot(index).compare_exchange_strong(generation, reinterpret_cast<u64>(&object))) continue;
    if (key != IPC_PRIVATE) {
      std::atomic<IpcObject*>& first = bucket_for(key).first;
      object.next_with_key_.store(first.load(relaxed), relaxed);
      first.store(&object, release);
    }
    return object.id_;
  }
  return Error(ENOSPC);
}

bool IpcDirectory::mark_removed(IpcObject& object) {
  if (object.key_ == IPC_PRIVATE) return !object.removed_.exchange(true);
  Bucket& bucket = bucket_for(object.key_);
  Holding holding(bucket.lock);
  if (object.removed_.exchange(true)) return false;
  std::atomic<IpcObject*>* link = &bucket.first;
  while (link->load(relaxed) != &object) link = &link->load(relaxed)->next_with_key_;
  link->store(object.next_with_key_.load(relaxed), release);
  return true;
}

void IpcDirectory::erase(IpcObject& object) {
  if (with_id(object.id_) != &object) return;
  unsigned index = object.id_ % kCapacity;
  u64 word = reinterpret_cast<u64>(&object);
  if (slot(index).compare_exchange_strong(word, (object.id_ / kCapacity + 1) % kGenerations))
    *first_free_ = std::min(*first_free_, place_of(index));
}

void IpcObject::free_identifier() {
  if (table_) table_->erase(*this);
}
