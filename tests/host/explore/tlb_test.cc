// Tags and shootdowns, on a model of a TLB that forgets nothing until it is told to. The emulators
// cannot show these mistakes, since they empty their TLBs at every write of CR3.
#include "kernel/arch/cpu/tlb.hh"

#include <map>

#include "kernel/arch/cpu/counters.hh"
#include "kernel/arch/cpu/features.hh"
#include "kernel/arch/cpu/flush_request.hh"
#include "kernel/arch/cpu/tlb_instructions.hh"
#include "tests/host/explore/explorer.hh"

EventCounts event_counts;

namespace {

constexpr u64 kPages = 40, kTagMask = kPageSize - 1, kKeepEntries = u64{1} << 63;

// A page table of one level, which is its own address space. No frame is ever used twice.
struct alignas(kPageSize) Table {
  std::array<std::atomic<u64>, kPages> frames{};
  tlb::Presence presence;
};

struct Core {
  u64 cr3 = 0;
  std::map<u64, std::map<u64, u64>> frames;  // by tag, and then by page
  Table* loaded = nullptr;
};
PerCore<Core> core;

u64 translate(u64 page) {
  u64& cached = core->frames[core->cr3 & kTagMask][page];
  if (!cached) cached = reinterpret_cast<Table*>(core->cr3 & ~kTagMask)->frames[page];
  return cached;
}

// As PageTable does. Null is for going idle.
void switch_to(Table* next) {
  Table* previous = std::exchange(core->loaded, next);
  if (previous == next) return;
  next ? next->presence.enter(reinterpret_cast<u64>(next), next) : tlb::enter_kernel(0);
  if (previous) previous->presence.leave();
}

// After a change to the pages. Returns the core that it has asked to flush, if any.
std::optional<unsigned> start_flush(Table& table, u64 first, u64 end) {
  tlb::Pages pages = tlb::Pages::between(first, end);
  if (table.presence.is_loaded_here()) return tlb::flush_pages(pages), std::nullopt;
  std::optional<unsigned> other = table.presence.note_removal();
  if (!other) return std::nullopt;
  set_flush_request({FlushRequest::Scope::kPages, &table, pages});
  ask_to_flush(*other);
  return other;
}

// Cores take turns to switch among the spaces, to read them and to change them.
class RandomRun {
 public:
  explicit RandomRun(size_t spaces) : tables_(spaces) {}

  void step() {
    host_core = random_below(kCores);
    one_in(3) ? change(any_table()) : switch_and_read();
  }

 private:
  Table& any_table() { return tables_[random_below(tables_.size())]; }

  // Most spaces stay on one core.
  void switch_at_random() {
    Table& table = any_table();
    bool is_free = (&table - tables_.data()) % kCores == this_core() || one_in(20);
    for (unsigned other = 0; other < kCores; other++) is_free &= core.on(other).loaded != &table;
    if (is_free || one_in(4)) switch_to(is_free ? &table : nullptr);
  }

  void switch_and_read() {
    switch_at_random();
    for (u64 page = 0; core->loaded && page < kPages; page++)
      CHECK(translate(page) == core->loaded->frames[page]);
  }

  // The other core may switch a few times before it flushes.
  void change(Table& table) {
    u64 first = random_below(kPages), end = first + 1 + random_below(kPages - first);
    for (u64 page = first; page < end; page++) table.frames[page] = ++frames_used_;
    bool is_deferred = one_in(8);
    std::optional<unsigned> other =
        is_deferred ? table.presence.note_removal() : start_flush(table, first, end);
    if (!other) return;
    unsigned sender = std::exchange(host_core, *other);
    for (u64 switches = random_below(4); switches > 0; switches--) switch_at_random();
    is_deferred ? tlb::flush_all_spaces() : serve_shootdowns();
    host_core = sender;
    CHECK(has_flushed(*other));
  }

  std::vector<Table> tables_;
  u64 frames_used_ = 0;
};

void idle_everywhere() {
  for (host_core = kCores; host_core > 0;) host_core--, switch_to(nullptr);
}

}  // namespace

u64 cpu::read_cr3() { return core->cr3; }
void cpu::write_cr3(u64 value) {
  CHECK(in_use.pcid || !(value & (kTagMask | kKeepEntries)));
  core->cr3 = value & ~kKeepEntries;
  if (!(value & kKeepEntries)) core->frames.erase(value & kTagMask);
}
void cpu::invalidate_page(u64 address) {
  core->frames[core->cr3 & kTagMask].erase(address >> kPageShift);
}
void cpu::invalidate_all() { core->frames.clear(); }

// With 400 spaces, each core runs out of tags.
TEST(no_tlb_keeps_an_old_page) {
  running_cores = kCores;
  for (bool pcid : {false, true}) {
    cpu::in_use.pcid = pcid;
    for (size_t spaces : {2, 8, 400}) {
      RandomRun run(spaces);
      for (int steps = 0; steps < 6000; steps++) run.step();
      idle_everywhere();
    }
  }
}

TEST(switching_flushes_each_space_once) {
  cpu::in_use.pcid = true;
  std::vector<Table> tables(50);
  for (int round = 0; round < 3; round++) {
    for (Table& table : tables) switch_to(&table), switch_to(nullptr);
  }
  CHECK(count_of(Event::kTlbFlush, 0) == tables.size());
}

TEST(removal_meets_switches) {
  cpu::in_use.pcid = true;
  explore([] {
    Table table, other;
    table.frames[0] = 1;
    std::atomic<bool> is_freed = false;
    auto run = [&] {
      for (int round = 0; round < 3; round++) {
        while (round == 2 && !is_freed) serve_shootdowns(), relax();
        switch_to(&table);
        bool was_freed = is_freed;
        CHECK(translate(0) == 0 || !was_freed);
        switch_to(&other);
        serve_shootdowns();
      }
      switch_to(nullptr);
    };
    auto unmap = [&] {
      table.frames[0] = 0;
      std::optional<unsigned> asked = start_flush(table, 0, 1);
      while (asked && !has_flushed(*asked)) relax();
      is_freed = true;
    };
    race({run, unmap});
  });
}
