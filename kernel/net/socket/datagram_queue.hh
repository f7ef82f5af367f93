// The datagrams that wait at a socket.
//
// They are usually in one list. With SOCK_UNORDERED there is a shard for each core: a sender adds
// to its own, and a receiver looks at the others only when its own is empty. So long as each core
// takes about what it gives, no two cores touch the same line.
#pragma once

#include "kernel/net/socket/ancillary.hh"
#include "kernel/net/socket/sock.hh"

// One allocation: this header, the sender's address, and the payload.
class Datagram : Pinned {
 public:
  // The caller fills in the payload.
  static Result<Datagram*> create(std::span<const u8> sender, size_t size);
  static void operator delete(void* datagram) { free_object(datagram); }
  ~Datagram() {
    if (ancillary) ancillary->discard();
  }

  std::span<u8> payload() { return {trailer() + sender_size_, size_}; }
  std::span<const u8> sender() const {
    return {reinterpret_cast<const u8*>(this + 1), sender_size_};
  }
  // What it counts for against a queue's capacity.
  u32 cost() const { return size_ + kOverhead; }
  // Copies as much of the payload as fits.
  Result<size_t> copy_out(IoBuffer& to, IncomingMessage& message);

  ListLink<Datagram> link;
  Ancillary* ancillary = nullptr;
  Nanoseconds arrival = 0;  // by the wall clock, if the receiver has asked

 private:
  static constexpr u32 kOverhead = 256;

  Datagram(u32 sender_size, u32 size) : sender_size_(sender_size), size_(size) {}
  u8* trailer() { return reinterpret_cast<u8*>(this + 1); }

  const u32 sender_size_, size_;
};

class DatagramQueue : Pinned {
 public:
  ~DatagramQueue() {
    if (!empty()) discard_all();
  }
  // Before it is first used.
  Result<> make_unordered();
  void set_capacity(u32 bytes) {
    if (std::exchange(capacity_, bytes) < bytes) drained.wake_all(kOutputReady);
  }

  bool empty() const { return !find_occupied(); }
  // If there is no room for this core's datagrams, `drained` is woken when there is.
  bool has_room();
  // Takes the datagram over, room or no room.
  void push(Datagram* datagram);

  // Passes a datagram to `use`, and then deletes it, unless asked to keep it or `use` returns
  // false. False if none waits.
  bool take(bool keep, auto use) {
    while (Shard* shard = choose_shard()) {
      Datagram* datagram;
      if (auto list = shard->list.lock(); !(datagram = list->front())) {
        continue;
      } else if (keep) {
        return use(*datagram), true;
      } else {
        list->remove(datagram);
        shard->charge(-datagram->cost());
        shard->removals++;
      }
      if (!use(*datagram)) [[unlikely]]
        return shard->put_back(*datagram), true;
      delete datagram;
      announce_room(*shard);
      return true;
    }
    return false;
  }

  // Of the datagram that take() would find, or zero.
  size_t next_size() {
    size_t size = 0;
    take(true, [&](Datagram& datagram) { return size = datagram.payload().size(), true; });
    return size;
  }
  // Of all the datagrams: their payloads, and what they count for against the capacity.
  size_t total_size();
  size_t total_cost() const;

  // For a receiver that would sleep for a datagram. Rather than look at other cores' shards while
  // its own core has work to do, it lets that work run, which may well send it one.
  Result<> prefer_own_queue(Blocking& blocking);

  void discard_all();

  WaitQueue drained;

 private:
  using Datagrams = List<Datagram, &Datagram::link>;
  struct alignas(kCacheLine) Shard {
    bool occupied() const { return cost.load(relaxed) != 0; }
    void charge(u32 bytes) { cost.store(cost.load(relaxed) + bytes, relaxed); }
    void put_back(Datagram& datagram);

    Guarded<Datagrams> list;
    // These two are written under that lock, and read without it to choose a shard.
    std::atomic<u32> cost = 0;
    u32 removals = 0;
    std::atomic<bool> awaited = false;  // someone found it full
  };

  bool unordered() const { return per_core_.size() != 0; }
  Shard& own_shard() const { return unordered() ? per_core_[this_core()] : only_; }
  std::span<Shard> shards() const {
    return unordered() ? std::span(per_core_.data(), per_core_.size()) : std::span(&only_, 1);
  }
  Shard* find_occupied() const;
  Shard* choose_shard();
  void announce_room(Shard& shard);

  u32 capacity_ = kDefaultSocketBuffer;  // of each shard
  HeapArray<Shard> per_core_;
  mutable Shard only_;
};
