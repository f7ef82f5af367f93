// The code under test is compiled for ThreadSanitizer, and this file stands in for that runtime, so
// it hears of every access. A core is a coroutine, and the search is depth-first, by starting over.
#include "tests/host/explore/explorer.hh"

#include <ucontext.h>

#include <cstdio>

namespace {

constexpr unsigned kMostSteps = 100'000;

struct Core {
  ucontext_t context;
  const std::function<void()>* script;  // null once it has finished
  u64 changes_seen;                     // when it last spun
  bool spinning;
  std::array<u8, 1 << 16> stack;
};
std::array<Core, kCores> cores;
ucontext_t supervisor;
bool racing;
u64 changes, steps, preemptions_left;

struct Choice {
  unsigned taken, count;
};
std::vector<Choice> path;
size_t depth;

unsigned choose(unsigned count) {
  if (count == 1) return 0;
  if (depth == path.size()) path.push_back({0, count});
  CHECK(path[depth].count == count);
  return path[depth++].taken;
}

bool advance() {
  while (!path.empty() && ++path.back().taken == path.back().count) path.pop_back();
  return !path.empty();
}

// A spinning core waits until some word has changed.
bool can_run(const Core& core) {
  return core.script && !(core.spinning && core.changes_seen == changes);
}

void schedule(ucontext_t& from) {
  if (++steps > kMostSteps) panic("the cores make no progress");
  bool could_go_on = &from != &supervisor && can_run(cores[host_core]);
  if (could_go_on && preemptions_left == 0) return;
  std::array<unsigned, kCores> ready;
  unsigned count = 0;
  for (unsigned step = 0; step < kCores; step++) {
    if (unsigned core = (host_core + step) % kCores; can_run(cores[core])) ready[count++] = core;
  }
  if (count == 0) {
    if (std::ranges::any_of(cores, &Core::script)) panic("deadlock");
    setcontext(&supervisor);
  }
  unsigned chosen = choose(count);
  if (could_go_on && chosen == 0) return;
  preemptions_left -= could_go_on;
  host_core = ready[chosen];
  swapcontext(&from, &cores[host_core].context);
}

void run_script() {
  Core& core = cores[host_core];
  (*core.script)();
  core.script = nullptr;
  schedule(core.context);
}

[[gnu::noinline]] void prepare(Core& core, const std::function<void()>& script) {
  core.script = &script;
  core.changes_seen = changes - 1;
  getcontext(&core.context);
  core.context.uc_stack = {.ss_sp = core.stack.data(), .ss_size = core.stack.size()};
  makecontext(&core.context, run_script, 0);
}

// Addresses are the same in every run, and are not used twice in one.
alignas(kPageSize) std::array<u8, 1 << 18> arena;
enum class Line : u8 { kUnused, kFirst, kLater };
std::array<Line, arena.size() / kCacheLine> lines;
size_t arena_used;

size_t offset_of(const volatile void* address) {
  return reinterpret_cast<u64>(address) - reinterpret_cast<u64>(arena.data());
}

void access(const volatile void* address) {
  size_t offset = offset_of(address);
  if (offset < arena.size() && lines[offset / kCacheLine] == Line::kUnused) panic("use after free");
}

template <class T>
T update(volatile T* word, auto change) {
  if (racing) schedule(cores[host_core].context);
  access(word);
  T old = *word, fresh = change(old);
  changes += fresh != old;
  *word = fresh;
  return old;
}

}  // namespace

void relax() {
  if (!racing) return;
  Core& core = cores[host_core];
  core.spinning = true;
  schedule(core.context);
  core.spinning = false;
  core.changes_seen = changes;
}

void* take_memory(size_t size, size_t alignment) {
  size_t start = round_up(arena_used, alignment);
  arena_used = start + round_up(size, kCacheLine);
  CHECK(arena_used <= arena.size());
  std::fill(&lines[start / kCacheLine], &lines[arena_used / kCacheLine], Line::kLater);
  lines[start / kCacheLine] = Line::kFirst;
  return &arena[start];
}

void give_memory(void* memory) {
  access(memory);
  Line* line = &lines[offset_of(memory) / kCacheLine];
  do *line++ = Line::kUnused;
  while (*line == Line::kLater);
}

void race(const std::vector<std::function<void()>>& scripts) {
  running_cores = scripts.size();
  for (unsigned number = 0; number < scripts.size(); number++) {
    prepare(cores[number], scripts[number]);
    as_core(number, epoch::join);
  }
  racing = true;
  schedule(supervisor);
  racing = false;
  host_core = 0;
}

void explore(const std::function<void()>& scenario) {
  u64 bound = test_number.value_or(2), runs = 0;
  do {
    depth = steps = arena_used = 0;
    preemptions_left = bound;
    scenario();
    for (bool waiting = true; waiting;) {
      waiting = false;
      for (unsigned core = 0; core < core_count(); core++) {
        as_core(core, [&] { epoch::pass(), waiting |= epoch::has_backlog(); });
      }
    }
    CHECK(live_allocations() == 0);
    runs++;
  } while (advance());
  for (unsigned core = 1; core < core_count(); core++) as_core(core, epoch::try_leave);
  std::printf("%lu interleavings, with up to %lu preemptions\n", runs, bound);
}

#define ACCESSES(size)                                             \
  void __tsan_read##size(const void* address) { access(address); } \
  void __tsan_write##size(const void* address) { access(address); }

#define CHANGE(bits, name, expression)                                               \
  u##bits __tsan_atomic##bits##_##name(volatile u##bits* word, u##bits value, int) { \
    return update(word, [&]([[maybe_unused]] u##bits old) { return expression; });   \
  }

#define COMPARE(bits, strength)                                                         \
  bool __tsan_atomic##bits##_compare_exchange_##strength(                               \
      volatile u##bits* word, u##bits* expected, u##bits value, int, int) {             \
    u##bits wanted = *expected;                                                         \
    *expected = update(word, [&](u##bits old) { return old == wanted ? value : old; }); \
    return *expected == wanted;                                                         \
  }

#define ATOMICS(bits)                                               \
  u##bits __tsan_atomic##bits##_load(volatile u##bits* word, int) { \
    return update(word, std::identity());                           \
  }                                                                 \
  CHANGE(bits, store, value)                                        \
  CHANGE(bits, exchange, value)                                     \
  CHANGE(bits, fetch_add, old + value)                              \
  CHANGE(bits, fetch_sub, old - value)                              \
  CHANGE(bits, fetch_or, old | value)                               \
  CHANGE(bits, fetch_and, old& value)                               \
  COMPARE(bits, weak)                                               \
  COMPARE(bits, strong)

extern "C" {
ACCESSES(1)
ACCESSES(2)
ACCESSES(4)
ACCESSES(8)
ACCESSES(16)
ACCESSES(_range)
ATOMICS(8)
ATOMICS(16)
ATOMICS(32)
ATOMICS(64)
void __tsan_vptr_update(const void* address) { access(address); }
void __tsan_atomic_signal_fence(int) {}
void __tsan_atomic_thread_fence(int) {}
void __tsan_init() {}
}
