#include "kernel/arch/cpu/flush_request.hh"

#include "kernel/arch/cpu/tlb_instructions.hh"

namespace {

struct alignas(kCacheLine) Outgoing {
  FlushRequest request;
};
PER_CORE PerCore<Outgoing> outgoing;

struct alignas(kCacheLine) Senders : std::array<std::atomic<u64>, (kMaxCores + 63) / 64> {};
PER_CORE PerCore<Senders> senders;

std::atomic<u64>& own_word_on(unsigned core) { return senders.on(core)[this_core() / 64]; }
u64 own_bit() { return u64{1} << this_core() % 64; }

void serve(const FlushRequest& request) {
  using enum FlushRequest::Scope;
  switch (request.scope) {
    case kNothing: return cpu::invalidate_page(0);  // which is never mapped
    case kPages: return tlb::flush_pages_of(request.space, request.pages);
    case kEverything: return tlb::flush_everything();
  }
}

}  // namespace

void set_flush_request(const FlushRequest& request) { outgoing->request = request; }
void ask_to_flush(unsigned core) { own_word_on(core).fetch_or(own_bit()); }

// Acquire: pairs with serve_shootdowns().
bool has_flushed(unsigned core) { return !(own_word_on(core).load(acquire) & own_bit()); }

void serve_shootdowns() {
  Senders& own = *senders;
  for (unsigned word = 0; word * 64 < core_count(); word++) {
    u64 waiting = own[word].load(acquire);  // pairs with ask_to_flush()
    if (!waiting) continue;
    for (unsigned bit : SetBits(waiting)) serve(outgoing.on(word * 64 + bit).request);
    own[word].fetch_and(~waiting);
  }
}
