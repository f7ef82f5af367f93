// /sys, as far as programs read it to count processors and choose a clock.
#include "fs/proc/tree.hh"

namespace proc {
namespace {

void print_all_cores(TextSink& text) {
  if (core_count() == 1) return text.append("0\n");
  text.print("0-%u\n", core_count() - 1);
}

constexpr std::array kCore = {number<1>("online")};

constexpr Series kEachCore = {
    directory("cpu", kCore),
    [](Batch& batch, const Subject&) {
      for (unsigned core = 0; core < core_count(); core++) batch.offer(core);
    },
    [](int core, const Subject&) -> std::optional<SubjectId> {
      if (static_cast<unsigned>(core) >= core_count()) return std::nullopt;
      return SubjectId();
    },
};

constexpr std::array kCores = {
    file<print_all_cores>("online"),
    file<print_all_cores>("present"),
    file<print_all_cores>("possible"),
    number<kMaxCores - 1>("kernel_max"),
};

constexpr std::array kClock = {fixed("current_clocksource", "tsc\n"),
                               fixed("available_clocksource", "tsc\n")};
constexpr std::array kClocks = {directory("clocksource0", kClock)};

constexpr std::array kSystem = {directory("cpu", kCores, &kEachCore),
                                directory("clocksource", kClocks)};
constexpr std::array kDevices = {directory("system", kSystem)};
constexpr std::array kEntries = {directory("devices", kDevices)};
constexpr Entry kRoot = directory("", kEntries);

}  // namespace
}  // namespace proc

Result<Ref<Directory>> create_sys_root(FileSystem& file_system) {
  return proc::create_root(file_system, proc::kRoot);
}
