#include "kernel/debug/recorder.hh"

#include "kernel/lib/string.hh"

namespace {

constexpr size_t kRowsPerCore = 1500, kRowsInReport = 12'000, kLongestSearch = 64;

u64 hash_of(const Stack& stack) {
  u64 hash = load_unaligned<u64>(stack.task_name.data());
  for (Backtrace::Place place : stack.calls.places()) hash = hash * 31 + place;
  return hash_word(hash, 32);
}

StackTotals* add(std::span<StackTotals> rows, const Stack& stack, u64 events) {
  u64 home = hash_of(stack);
  for (size_t step = 0; step < kLongestSearch; step++) {
    StackTotals& row = rows[(home + step) % rows.size()];
    if (row.events == 0) {
      row.stack = stack;
    } else if (row.stack != stack) {
      continue;
    }
    std::atomic_ref(row.events).store(row.events + events, release);  // pairs with report()
    return &row;
  }
  return nullptr;
}

}  // namespace

struct Recorder::Table {
  std::array<StackTotals, kRowsPerCore> rows;
  u64 lost_events;
};

Result<> Recorder::start() {
  stop();
  for (std::atomic<Table*>& slot : std::span(tables_.data(), core_count())) {
    void* table = slot ? slot.load() : TRY(or_no_memory(allocate_bytes(sizeof(Table))));
    zero_bytes(table, sizeof(Table));
    slot = static_cast<Table*>(table);
  }
  running_.store(true);
  return {};
}

StackTotals* Recorder::record(const Stack& stack) {
  Table& table = *tables_[this_core()].load(relaxed);
  StackTotals* row = add(table.rows, stack, 1);
  if (!row) table.lost_events++;
  return row;
}

Result<Recorder::Report> Recorder::report() const {
  Report report = {TRY(HeapArray<StackTotals>::create(kRowsInReport))};
  std::ranges::fill(report.storage, StackTotals{});
  for (Table* table : tables_) {
    if (!table) break;
    report.lost_events += table->lost_events;
    for (StackTotals& row : table->rows) {
      u64 events = std::atomic_ref(row.events).load(acquire);  // pairs with add()
      if (events == 0) continue;
      if (StackTotals* sum = add(report.storage, row.stack, events)) {
        sum->cycles += row.cycles;
        sum->longest = std::max(sum->longest, row.longest);
      } else {
        report.lost_events += events;
      }
    }
  }
  auto unused = std::ranges::remove(report.storage, 0U, &StackTotals::events);
  report.rows = {report.storage.begin(), unused.begin()};
  return report;
}
