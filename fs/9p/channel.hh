// A virtio device that carries messages to a 9P server. Many may be on their way at once, from any
// cores, and the server answers them in any order.
#pragma once

#include "fs/cache/cached_file.hh"
#include "kernel/dev/virtio/device.hh"

namespace p9 {

// A request and the room for its reply. All of it lies in the direct map.
class Exchange : Pinned {
 public:
  // The message is these three together. The channel fills in the tag, unless it is kNoTag.
  std::span<u8> request;
  Pieces outgoing;
  std::span<u8> trailer;
  // The reply fills the first, and then the second.
  std::span<u8> reply;
  Pieces incoming;
  // The server has no other request while it has this one.
  bool goes_alone = false;

 protected:
  ~Exchange() = default;
  // Runs in an interrupt, and may delete the object. `received` is what the device claims.
  virtual void finished(size_t received) = 0;

 private:
  friend class Channel;
  ListLink<Exchange> link_;
  u8 slot_ = 0;
};

class Channel : public SlabAllocated<Channel> {
 public:
  // At boot.
  static void start_all();
  // By the tag that its device has. Null if there is none.
  static Channel* named(std::string_view tag);

  // It cannot fail or sleep: what finds no room waits in line.
  void submit(Exchange& exchange);
  size_t most_pieces() const { return most_pieces_; }

  // What the client keeps for the session, which starts at the first mount.
  u32 message_size = 0;
  std::atomic<u32> fids_made = 0, open_fids = 0;

 private:
  static constexpr unsigned kDescriptors = 128;  // each exchange takes two or more
  static constexpr unsigned kOwnParts = 3;       // of an exchange, beside its pieces

  struct Traffic {
    virtio::Queue queue;
    List<Exchange, &Exchange::link_> waiting;
    u64 busy_slots = 0;  // a slot's number is its request's tag
    bool has_one_alone = false;
    std::array<virtio::Buffer, CachedFile::kRunPages + kOwnParts> chain;

    void offer_waiting();
  };

  Result<> start(const pci::Function& function);
  static void handle_interrupt();
  bool finish_one();

  HeapArray<char> tag_;
  size_t most_pieces_ = 0;
  Channel* next_ = nullptr;
  Guarded<Traffic> traffic_;
};

}  // namespace p9
