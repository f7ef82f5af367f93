// /proc/abel. Its reports show the kernel's addresses and other users' doings, so are for root.
#include "fs/procfs/files.hh"
#include "kernel/debug/reports.hh"

namespace proc {
namespace {

SpinLock control_lock;

// `start` may take a number, which follows the word.
template <auto kStart, void (*kStop)()>
Result<> obey(std::string_view text, const Subject&) {
  text = line_of(text);
  std::string_view command = take_word(text);
  std::optional<u64> number = text.size() < 10 ? take_decimal(text) : std::nullopt;
  if (!text.empty()) return Error(EINVAL);

  Holding holding(control_lock);
  if constexpr (std::is_invocable_v<decltype(kStart), unsigned>) {
    if (command == "start") return kStart(number.value_or(profiler::kDefaultHertz));
  } else {
    if (command == "start" && !number) return kStart();
  }
  if (command != "stop" || number) return Error(EINVAL);
  kStop();
  return {};
}

template <Result<> (*kPrint)(TextSink&), auto kStart, void (*kStop)()>
constexpr Entry report(std::string_view name) {
  return {name, S_IFREG | 0600, [](TextSink& text, const Subject&) { return kPrint(text); },
          obey<kStart, kStop>};
}

}  // namespace

constinit const std::array<Entry, 3> kDebugging = {
    report<counters::print, counters::start, counters::stop>("counters"),
    report<waits::print, waits::start, waits::stop>("locks"),
    report<profiler::print, profiler::start, profiler::stop>("profile"),
};

}  // namespace proc
