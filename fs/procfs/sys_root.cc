// /sys, as far as programs read it to find the processors and choose a clock.
#include <linux/magic.h>

#include "fs/mount/types.hh"
#include "fs/procfs/topology.hh"
#include "kernel/time/calibration.hh"

namespace proc {
namespace {

// What the counter's rate was found by. Linux has no such file.
void print_calibration(TextSink& text, const Subject&) {
  text.print("%s\n", calibration_source() ?: "guessed");
}

constexpr std::array kClock = {file<print_calibration>("calibration"),
                               fixed("current_clocksource", "tsc\n"),
                               fixed("available_clocksource", "tsc\n")};
constexpr std::array kClocks = {directory("clocksource0", kClock)};

constexpr std::array kSystem = {directory("cpu", kCoreSummary, &kEachCore),
                                directory("node", kNodeSummary, &kEachNode),
                                directory("clocksource", kClocks)};
constexpr std::array kDevices = {directory("system", kSystem)};
constexpr std::array kEntries = {directory("devices", kDevices)};
constexpr Entry kRoot = directory("", kEntries);

const FileSystemType type("sysfs", [] { return mount_table_of(kRoot, "sysfs", SYSFS_MAGIC); });

}  // namespace
}  // namespace proc
