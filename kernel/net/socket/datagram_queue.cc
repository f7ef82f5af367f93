#include "kernel/net/socket/datagram_queue.hh"

namespace {
// A receiver that always finds work in its own queue still visits another this often, so that no
// datagram waits for ever on a core that has no receiver.
constexpr u32 kRemovalsBetweenVisits = 256;
// A receiver waits for its own queue until it has given the core both this long and so many turns.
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
  per_core_ = TRY(HeapArray<Queue>::create(core_count()));
  return {};
}

bool DatagramQueue::has_room() {
  Queue& queue = own_queue();
  if (queue.cost.load(relaxed) < capacity_) return true;
  queue.awaited.store(true);  // pairs with announce_room()
  return queue.cost.load() < capacity_;
}

void DatagramQueue::announce_room(Queue& queue) {
  std::atomic_thread_fence(std::memory_order_seq_cst);
  if (!queue.awaited.load(relaxed) || queue.cost.load(relaxed) >= capacity_) return;
  queue.awaited.store(false);
  drained.wake_all(kOutputReady);
}

void DatagramQueue::post(Datagram* datagram) {
  Queue& queue = own_queue();
  Holding holding(queue.lock);
  queue.list.push_back(datagram);
  queue.cost.store(queue.cost.load(relaxed) + datagram->cost(), release);
}

[[gnu::noinline]] void DatagramQueue::Queue::put_back(Datagram& datagram) {
  Holding holding(lock);
  list.push_front(&datagram);
  cost.store(cost.load(relaxed) + datagram.cost(), release);
}

size_t DatagramQueue::total_size() {
  size_t size = 0;
  for (Queue& queue : queues()) {
    Holding holding(queue.lock);
    for (Datagram& datagram : queue.list) size += datagram.payload().size();
  }
  return size;
}

size_t DatagramQueue::total_cost() const {
  size_t cost = 0;
  for (const Queue& queue : queues()) cost += queue.cost.load(relaxed);
  return cost;
}

DatagramQueue::Queue* DatagramQueue::find_occupied() const {
  if (Queue& own = own_queue(); own.occupied()) return &own;
  for (size_t step = 1; step < per_core_.size(); step++) {
    Queue& other = per_core_[(this_core() + step) % per_core_.size()];
    if (other.occupied()) return &other;
  }
  return nullptr;
}

DatagramQueue::Queue* DatagramQueue::choose_queue() {
  Queue& own = own_queue();
  if (unordered() && own.removals % kRemovalsBetweenVisits == kRemovalsBetweenVisits - 1) {
    Holding holding(own.lock);
    Queue& visited = per_core_[++own.removals / kRemovalsBetweenVisits % per_core_.size()];
    if (visited.occupied()) return &visited;
  }
  return find_occupied();
}

Result<> DatagramQueue::prefer_own_queue(Blocking& blocking) {
  auto worth_waiting = [&] {
    return !own_queue().occupied() && core_times(this_core()).runnable > 1;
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
  while (take(false, [](Datagram&) { return true; })) continue;
}
