#include "vm/space/private_memory.hh"

#include "kernel/sched/pacer.hh"
#include "kernel/sched/work.hh"

namespace private_chunk {
namespace {

// Dropping a divided chunk means dropping each of its pages. That is left to the worker, so that
// no slot of an address space costs much more to free than another.
class DividedChunks final : private Work {
 public:
  void add(Page& chunk) {
    chunks_.push_back(&chunk);
    queue();
  }

 private:
  void run() override {
    for (Pacer pacer(16); Page* chunk = chunks_.pop_front(); pacer.step()) {
      for (Page& page : std::span(chunk, kChunkPages)) private_page::drop(page);
    }
  }

  PageList chunks_;
};
PER_CORE PerCore<std::optional<DividedChunks>> divided;

}  // namespace

[[gnu::noinline]] void drop(Page& chunk) {
  u32 sharers = chunk.chunk_sharers.load(acquire);
  if (sharers >= kOne && (sharers = chunk.chunk_sharers.fetch_sub(kOne)) >= kOne) return;
  chunk.chunk_sharers.store(0, relaxed);
  if (sharers & kDivided) return (*divided ? **divided : divided->emplace()).add(chunk);
  vmstat.anonymous_pages.add(-i64{kChunkPages});
  free_chunk(&chunk);
}

}  // namespace private_chunk
