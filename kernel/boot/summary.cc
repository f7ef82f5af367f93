#include "kernel/boot/summary.hh"

#include "kernel/arch/cpu/features.hh"
#include "kernel/arch/cpu/model.hh"
#include "kernel/arch/firmware/topology.hh"
#include "kernel/arch/irq/apic.hh"
#include "kernel/arch/irq/vtd.hh"
#include "kernel/dev/console/serial.hh"
#include "kernel/log/log.hh"
#include "kernel/time/calibration.hh"

namespace {

unsigned count_sockets() {
  std::span started(started_processors.data(), core_count());
  return std::ranges::count_if(started, [&](const Processor& processor) {
    return &*std::ranges::find(started, processor.socket, &Processor::socket) == &processor;
  });
}

u64 mebibytes_of_memory() {
  u64 bytes = 0;
  for (const PhysicalRange& range : boot_info().memory) bytes += range.end - range.start;
  return bytes >> 20;
}

void log_features_in_use() {
  const cpu::Features& used = cpu::in_use;
  auto word = [](bool is_used, const char* name) { return is_used ? name : ""; };
  log_info("using: %s%s%s%s%s", word(used.pcid, "PCID, "), word(used.fsgsbase, "FSGSBASE, "),
           word(used.xsaveopt, "XSAVEOPT, "), word(used.deadline_timer, "TSC-deadline, "),
           used.mwait ? "mwait" : "hlt");
}

void warn_of_trouble() {
  if (unsigned excess = excess_processors())
    log_warning("%u CPUs stay parked: the limit is %u CPUs", excess, kMaxCores);
  auto refuse = [](const char* option) {
    if (boot_info().option(option))
      log_warning("%s is refused, since the firmware handed over in x2APIC mode", option);
  };
  if (apic::is_x2apic()) refuse("nox2apic");
  if (vtd::enabled()) refuse("nointremap");
  if (vtd::failed()) log_warning("interrupt remapping did not start");
  if (!calibration_source())
    log_warning("the clock's rate was guessed: every time and rate will be wrong");
}

}  // namespace

void log_machine_summary() {
  constexpr cpu::Feature kInvariantCounter{0x8000'0007, &cpu::Leaf::edx, 8};
  auto count = [](FixedText<96>& text, unsigned number, const char* noun) {
    text.print("%u %s%s, ", number, noun, number == 1 ? "" : "s");
  };
  FixedText<96> sizes;
  count(sizes, core_count(), "core");
  count(sizes, count_sockets(), "socket");
  count(sizes, node_count(), "NUMA node");
  log_info("Abel: %.*s%lu MiB", static_cast<int>(sizes.view().size()), sizes.view().data(),
           mebibytes_of_memory());

  auto feature = [](cpu::Feature which, const char* name) { return cpu::has(which) ? name : ""; };
  log_info("processor: %s; %s%s%s", cpu::model_name().data(),
           cpu::has(cpu::kXsave) ? "XSAVE" : "FXSAVE", feature(cpu::kSmep, ", SMEP"),
           feature(cpu::kSmap, ", SMAP"));
  log_features_in_use();
  log_info("interrupts: %s%s", apic::is_x2apic() ? "x2APIC" : "xAPIC",
           vtd::enabled() ? ", remapped" : "");
  log_info("clock: %sTSC at %lu MHz, by %s", feature(kInvariantCounter, "invariant "),
           timestamp_hertz() / 1'000'000, calibration_source() ?: "guesswork");
  serial::log_choice();
  warn_of_trouble();
}
