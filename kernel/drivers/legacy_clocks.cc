#include "kernel/drivers/legacy_clocks.hh"

#include "kernel/arch/acpi.hh"
#include "kernel/arch/cpu.hh"
#include "kernel/arch/layout.hh"

namespace {

std::optional<ReferenceClock> start_hpet() {
  constexpr size_t kPeriod = 1, kConfiguration = 4, kCounter = 60;
  constexpr u64 kFemtosecondsPerSecond = 1'000'000'000'000'000;
  static volatile u32* registers;
  u64 address = acpi::find_table("HPET").at<u64>(44);
  registers = at_physical<volatile u32>(address);
  if (!acpi::is_mapped(address, kPageSize) || registers[kPeriod] == 0) return std::nullopt;
  registers[kConfiguration] = registers[kConfiguration] | 1;
  return {{"the HPET", kFemtosecondsPerSecond / registers[kPeriod], ~0U,
           []() -> u32 { return registers[kCounter]; }}};
}

std::optional<ReferenceClock> start_acpi_timer() {
  static u16 port;
  port = acpi::find_table("FACP").at<u32>(76);
  if (!port) return std::nullopt;
  return {{"the ACPI timer", 3'579'545, 0xff'ffff, [] { return cpu::read_port<u32>(port); }}};
}

std::optional<ReferenceClock> start_pit() {
  constexpr u16 kCounter = 0x42, kCommand = 0x43, kGate = 0x61;
  constexpr u8 kFreeRunning = 0xb4, kLatch = 0x80;
  cpu::write_port<u8>(kGate, (cpu::read_port<u8>(kGate) & 0x0c) | 1);
  cpu::write_port<u8>(kCommand, kFreeRunning);
  cpu::write_port<u8>(kCounter, 0);
  cpu::write_port<u8>(kCounter, 0);
  auto read = []() -> u32 {
    cpu::write_port<u8>(kCommand, kLatch);
    u32 low = cpu::read_port<u8>(kCounter);
    return ~(cpu::read_port<u8>(kCounter) << 8 | low);
  };
  return {{"the PIT", 1'193'182, 0xffff, read}};
}

bool runs(const ReferenceClock& clock) {
  u32 first = clock.read();
  for (unsigned tries = 0; tries < 10'000; tries++) {
    if (clock.read() != first) return true;
  }
  return false;
}

u8 read_cmos(u8 number) {
  cpu::write_port<u8>(0x70, number);
  return cpu::read_port<u8>(0x71);
}

// The year counts from March here, which puts the leap day last.
i64 days_since_1970(i64 year, i64 month, i64 day) {
  if (month < 3) year--, month += 12;
  return 365 * year + year / 4 - year / 100 + year / 400 + (153 * (month - 3) + 2) / 5 + day -
         719469;
}

i64 sample_real_time_clock() {
  enum : u8 { kSeconds = 0, kMinutes = 2, kHours = 4, kDay = 7, kMonth, kYear, kStatus, kFormat };
  constexpr u8 kUpdating = 0x80, kAfternoon = 0x80, k24Hours = 2, kBinary = 4;
  for (unsigned tries = 0; tries < 10'000 && read_cmos(kStatus) & kUpdating; tries++) continue;

  u8 format = read_cmos(kFormat), raw_hours = read_cmos(kHours);
  auto decode = [&](u8 value) -> i64 {
    return format & kBinary ? value : value / 16 * 10 + value % 16;
  };
  auto field = [&](u8 number) { return decode(read_cmos(number)); };
  i64 hours = decode(raw_hours & ~kAfternoon);
  if (!(format & k24Hours)) hours = hours % 12 + (raw_hours & kAfternoon ? 12 : 0);
  i64 days = days_since_1970(2000 + field(kYear), field(kMonth), field(kDay));
  return ((days * 24 + hours) * 60 + field(kMinutes)) * 60 + field(kSeconds);
}

}  // namespace

const ReferenceClock* find_reference_clock() {
  static std::optional<ReferenceClock> clock;
  for (auto start : {start_hpet, start_acpi_timer, start_pit}) {
    clock = start();
    if (clock && runs(*clock)) return &*clock;
  }
  return nullptr;
}

i64 read_real_time_clock() {
  i64 seconds = sample_real_time_clock();
  // A reading during which the second changed may be wrong.
  return seconds == sample_real_time_clock() ? seconds : sample_real_time_clock();
}
