// /sys, as far as programs read it to find the processors and choose a clock.
#include "fs/procfs/topology.hh"

namespace proc {
namespace {

constexpr std::array kClock = {fixed("current_clocksource", "tsc\n"),
                               fixed("available_clocksource", "tsc\n")};
constexpr std::array kClocks = {directory("clocksource0", kClock)};

constexpr std::array kSystem = {directory("cpu", kCoreSummary, &kEachCore),
                                directory("node", kNodeSummary, &kEachNode),
                                directory("clocksource", kClocks)};
constexpr std::array kDevices = {directory("system", kSystem)};
constexpr std::array kEntries = {directory("devices", kDevices)};
constexpr Entry kRoot = directory("", kEntries);

}  // namespace
}  // namespace proc

Result<Ref<Directory>> create_sys_root(FileSystem& file_system) {
  return proc::create_root(file_system, proc::kRoot);
}
