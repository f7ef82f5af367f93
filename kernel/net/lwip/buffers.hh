// lwIP's memory, and the two kinds of pbuf that spare a copy: one that lies inside a received
// frame, and one that refers to a slice of a socket's output.
#pragma once

#include <lwip/prot/ethernet.h>

#include "kernel/net/lwip/glue.hh"

namespace lwip {

inline constexpr size_t kLongestFrame = NetworkInterface::kMtu + SIZEOF_ETH_HDR;

// Freeing the result frees the frame.
pbuf* pbuf_inside(Frame* frame);
// The frame that the pbuf lies in, if nothing else refers to it. Whoever keeps the frame has
// thereby taken the pbuf over, with its reference to the next.
Frame* frame_owned_by(pbuf& piece);

// tcp_write(), for bytes in a page of which the caller is an owner. False if they do not fit.
bool write_slice(tcp_pcb& pcb, std::span<const u8> bytes);
bool is_slice(const pbuf& piece);

}  // namespace lwip
