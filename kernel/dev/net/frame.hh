// An Ethernet frame, on its way to or from a card. It is handed over, and not copied.
#pragma once

#include "kernel/lib/list.hh"
#include "kernel/mem/page_slice.hh"
#include "kernel/mem/slab.hh"

// It is physically contiguous. Say `new Frame`, without parentheses, or its bytes are cleared.
struct Frame : SlabAllocated<Frame> {
  static constexpr size_t kCapacity = 1536;

  ListLink<Frame> link;  // for whoever has it
  u16 size = 0;          // of `bytes`

  // Coming in: the card has found its TCP or UDP checksum right, or vouches for it.
  bool is_verified = false;
  // Going out, unless the start is zero: the card is to sum from `start` to the end, and store the
  // complement `offset` bytes after the start. That field holds the sum of the pseudo-header.
  u8 checksum_start = 0, checksum_offset = 0;
  // Going out: these follow `bytes`, unless they are empty.
  std::array<PageSlice, 2> tail;

  alignas(8) std::array<u8, 48> stack_notes;
  std::array<u8, 16> headroom;  // for a driver's header, which ends where `bytes` starts
  std::array<u8, kCapacity> bytes;
};
using FrameList = List<Frame, &Frame::link>;
