#include "kernel/net/lwip/buffers.hh"

#include <lwip/etharp.h>
#include <lwip/ip4_frag.h>
#include <lwip/ip6_frag.h>
#include <lwip/mld6.h>
#include <lwip/priv/nd6_priv.h>

#include "kernel/net/lwip/shard.hh"

namespace lwip {
namespace {

// lwIP gets one of these whenever it allocates a pbuf that has no bytes of its own.
struct Reference : pbuf, SlabAllocated<Reference> {
  PageSlice slice;
};

// While write_slice() runs.
struct Lending {
  std::span<const u8> bytes;
  Reference* latest;
};
PER_CORE PerCore<Lending> lending;

Reference* create_reference() {
  auto* reference = new Reference;
  if (reference && !lending->bytes.empty()) reference->slice = PageSlice::share(lending->bytes);
  return lending->latest = reference;
}

Frame* frame_around(pbuf* piece) {
  return reinterpret_cast<Frame*>(reinterpret_cast<u8*>(piece) - offsetof(Frame, stack_notes));
}

void free_frame(pbuf* piece) { delete frame_around(piece); }

}  // namespace

pbuf* pbuf_inside(Frame* frame) {
  static_assert(sizeof(pbuf_custom) <= sizeof frame->stack_notes);
  auto* custom =
      ::new (frame->stack_notes.data()) pbuf_custom{{.payload = frame->bytes.data(),
                                                     .tot_len = frame->size,
                                                     .len = frame->size,
                                                     .type_internal = static_cast<u8>(PBUF_RAM),
                                                     .flags = PBUF_FLAG_IS_CUSTOM,
                                                     .ref = 1},
                                                    free_frame};
  return &custom->pbuf;
}

Frame* frame_owned_by(pbuf& piece) {
  bool is_inside = piece.flags & PBUF_FLAG_IS_CUSTOM &&
                   reinterpret_cast<pbuf_custom&>(piece).custom_free_function == free_frame;
  return is_inside && piece.ref == 1 ? frame_around(&piece) : nullptr;
}

// lwIP would lengthen the last pbuf if the next bytes lay just after it, though in another page. It
// leaves alone one whose bytes it takes to be volatile.
bool write_slice(tcp_pcb& pcb, std::span<const u8> bytes) {
  *lending = {bytes, nullptr};
  bool is_written = own(tcp_write)(&pcb, bytes.data(), bytes.size(), 0) == ERR_OK;
  if (is_written && lending->latest) lending->latest->type_internal |= PBUF_TYPE_FLAG_DATA_VOLATILE;
  lending->bytes = {};
  return is_written;
}

bool is_slice(const pbuf& piece) {
  return pbuf_match_allocsrc(&piece, PBUF_TYPE_ALLOC_SRC_MASK_STD_MEMP_PBUF) &&
         !(piece.flags & PBUF_FLAG_IS_CUSTOM) &&
         !static_cast<const Reference&>(piece).slice.bytes().empty();
}

}  // namespace lwip

// These stand in for lwIP's own allocators.

void mem_init() {}
void* mem_malloc(size_t size) { return allocate_bytes(size); }
void* mem_trim(void* mem, size_t) { return mem; }
void mem_free(void* mem) { free_object(mem); }

void memp_init() {}

void* memp_malloc(memp_t type) {
  static constexpr size_t kSizes[] = {
#define LWIP_MEMPOOL(name, count, size, description) size,
#include <lwip/priv/memp_std.h>
  };
  if (type == MEMP_TCP_PCB)
    return static_cast<tcp_pcb*>(lwip::Shard::current().connections.create());
  if (type == MEMP_PBUF) return static_cast<pbuf*>(lwip::create_reference());
  if (type != MEMP_ND6_QUEUE) return allocate_bytes(kSizes[type]);
  // Only the size of their pool bounds the packets that wait for an IPv6 neighbour.
  unsigned& waiting = lwip::Shard::current().packets_awaiting_neighbours;
  void* entry = waiting < MEMP_NUM_ND6_QUEUE ? allocate_bytes(kSizes[type]) : nullptr;
  waiting += entry != nullptr;
  return entry;
}

void memp_free(memp_t type, void* mem) {
  if (type == MEMP_TCP_PCB) {
    lwip::Shard::current().connections.destroy(lwip::Connection::of(*static_cast<tcp_pcb*>(mem)));
  } else if (type == MEMP_PBUF) {
    delete static_cast<lwip::Reference*>(static_cast<pbuf*>(mem));
  } else {
    if (type == MEMP_ND6_QUEUE) lwip::Shard::current().packets_awaiting_neighbours--;
    free_object(mem);
  }
}
