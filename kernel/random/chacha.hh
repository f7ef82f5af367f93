// The block function of ChaCha20 (RFC 8439), with a nonce of zero.
#pragma once

#include "kernel/lib/base.hh"

namespace chacha20 {

using Key = std::array<u32, 8>;
using Block = std::array<u32, 16>;
using Batch = std::array<Block, 8>;

void make_block(const Key& key, u32 counter, Block& out);
// The words of the first eight blocks, in an order that depends on the processor.
void make_batch(const Key& key, Batch& out);

}  // namespace chacha20
