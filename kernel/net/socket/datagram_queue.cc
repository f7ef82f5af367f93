#include "kernel/net/socket/datagram_queue.hh"
#include "kernel/sched/steps.hh"

namespace {
// A receiver that always finds work in its own shard still visits another this often, so that no
// datagram waits for ever on a core that has no receiver.
constexpr u32 kRemovalsBetweenVisits = 256;
// A receiver waits for its own shard until it has given the core both this long and so many turns.
constexpr Nanoseconds kWaitForOwnQueue = 2 * kTick;
constexpr unsigned kTurnsForOwnQueue = 4;
}  // namespace

Result<Datagram*> Datagram::create(std::span<const u8> sender, size_t size) {
  size_t bytes = sizeof(Datagram) + sender.size() + size;
  void* memory = allocate_bytes(bytes);
  if (!memory) return Error(ENOMEM);
  auto* datagram = ::new (memory) Datagram(sender.size(), size);
  if (!sender.empty()) copy_bytes(datagram->trailer(), sender.data(), sender.size());
  return datagram;
}

Result<size_t> Datagram::copy_out(IoBuffer& to, IncomingMessage& message) {
  size_t count = std::min<size_t>(size_, to.remaining());
  TRY(to.put(payload().data(), count));
  if (count < size_) message.result_flags |= MSG_TRUNC;
  return count;
}

Result<> DatagramQueue::make_unordered() {
  per_core_ = TRY(HeapArray<Shard>::create(core_count()));
  return {};
}

bool DatagramQueue::has_room() {
  Shard& shard = own_shard();
  if (shard.cost.load(relaxed) < capacity_) return true;
  shard.awaited.store(true);  // pairs with announce_room()
  return shard.cost.load() < capacity_;
}

void DatagramQueue::announce_room(Shard& shard) {
  std::atomic_thread_fence(std::memory_order_seq_cst);
  if (!shard.awaited.load(relaxed) || shard.cost.load(relaxed) >= capacity_) return;
  shard.awaited.store(false);
  drained.wake_all(kOutputReady);
}

void DatagramQueue::push(Datagram* datagram) {
  Shard& shard = own_shard();
  auto list = shard.list.lock();
  list->push_back(datagram);
  shard.charge(datagram->cost());
}

void DatagramQueue::Shard::put_back(Datagram& datagram) {
  auto locked = list.lock();
  locked->push_front(&datagram);
  charge(datagram.cost());
}

size_t DatagramQueue::total_size() {
  size_t size = 0;
  for (Shard& shard : shards()) {
    auto list = shard.list.lock();
    for (Datagram& datagram : *list) size += datagram.payload().size();
  }
  return size;
}

size_t DatagramQueue::total_cost() const {
  size_t cost = 0;
  for (const Shard& shard : shards()) cost += shard.cost.load(relaxed);
  return cost;
}

DatagramQueue::Shard* DatagramQueue::find_occupied() const {
  if (Shard& own = own_shard(); own.occupied()) return &own;
  for (size_t step = 1; step < per_core_.size(); step++) {
    Shard& other = per_core_[(this_core() + step) % per_core_.size()];
    if (other.occupied()) return &other;
  }
  return nullptr;
}

DatagramQueue::Shard* DatagramQueue::choose_shard() {
  Shard& own = own_shard();
  if (unordered() && own.removals % kRemovalsBetweenVisits == kRemovalsBetweenVisits - 1) {
    auto locked = own.list.lock();
    Shard& visited = per_core_[++own.removals / kRemovalsBetweenVisits % per_core_.size()];
    if (visited.occupied()) return &visited;
  }
  return find_occupied();
}

Result<> DatagramQueue::prefer_own_queue(Blocking& blocking) {
  auto worth_waiting = [&] {
    return !own_shard().occupied() && core_times(this_core()).runnable > 1;
  };
  if (per_core_.size() < 2 || !worth_waiting()) return {};
  TRY(blocking.pause());
  Nanoseconds limit = monotonic_now() + kWaitForOwnQueue;
  unsigned turns = 0;
  do {
    yield();
  } while (worth_waiting() && (++turns < kTurnsForOwnQueue || monotonic_now() < limit));
  return {};
}

void DatagramQueue::discard_all() {
  Datagrams discarded;
  for (Shard& shard : shards()) {
    if (!shard.occupied()) continue;
    if (auto list = shard.list.lock(); true) {
      discarded.take_all_from(*list);
      shard.cost.store(0, relaxed);
    }
    announce_room(shard);
  }
  delete_in_steps(discarded);
}
