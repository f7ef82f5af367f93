#include "kernel/time/legacy_clocks.hh"

#include "kernel/arch/cpu/cpu.hh"
#include "kernel/arch/cpu/layout.hh"
#include "kernel/arch/firmware/acpi.hh"
#include "kernel/arch/firmware/fixed_hardware.hh"
#include "kernel/arch/mmu/direct_map.hh"

namespace {

namespace hpet {

enum Register : u8 {
  kCapabilities = 0,
  kPeriod = 1,
  kConfiguration = 4,
  kCounter = 60,
  kFirstTimer = 64,
  kFirstComparator = 66
};
constexpr u32 kRunning = 1;
volatile u32* registers;  // null if there is none

u64 hertz() {
  constexpr u64 kFemtosecondsPerSecond = 1'000'000'000'000'000;
  return kFemtosecondsPerSecond / registers[kPeriod];
}

std::optional<ReferenceClock> start() {
  constexpr u32 kLongestPeriod = 100'000'000;
  u64 address = acpi::find_table("HPET").at<u64>(44);
  if (!address || !direct_map::add(address, 1024, direct_map::Kind::kRegisters))
    return std::nullopt;
  u32 period = at_physical<volatile u32>(address)[kPeriod];
  if (period == 0 || period > kLongestPeriod) return std::nullopt;
  registers = at_physical<volatile u32>(address);
  registers[kConfiguration] = registers[kConfiguration] | kRunning;
  return {{hertz(), ~0U, []() -> u32 { return registers[kCounter]; }}};
}

bool set_periodic(unsigned rate) {
  constexpr u32 kCanReplacePit = 1 << 15, kReplacePit = 2, kCanRepeat = 1 << 4;
  constexpr u32 kRepeatedInterrupts = 0x14c;  // enabled, periodic, settable, and 32 bits wide
  if (!registers || !(registers[kCapabilities] & kCanReplacePit) ||
      !(registers[kFirstTimer] & kCanRepeat))
    return false;
  registers[kConfiguration] = kReplacePit;
  if (rate == 0) return true;
  registers[kCounter] = 0;
  registers[kCounter + 1] = 0;
  registers[kFirstTimer] = kRepeatedInterrupts;
  // The first is when it starts, and the second is the period.
  for (unsigned write = 0; write < 2; write++) registers[kFirstComparator] = hertz() / rate;
  registers[kConfiguration] = kReplacePit | kRunning;
  return true;
}

}  // namespace hpet

namespace pit {

constexpr u64 kHertz = 1'193'182;
constexpr u16 kFirstChannel = 0x40, kCommand = 0x43;
constexpr u8 kRepeating = 0x34, kOnce = 0x30;

// A period of zero is the longest.
void repeat(unsigned channel, u16 period) {
  cpu::write_port<u8>(kCommand, channel << 6 | kRepeating);
  cpu::write_port<u8>(kFirstChannel + channel, period);
  cpu::write_port<u8>(kFirstChannel + channel, period >> 8);
}

std::optional<ReferenceClock> start() {
  constexpr u16 kChannel = 2, kGate = 0x61;
  cpu::write_port<u8>(kGate, (cpu::read_port<u8>(kGate) & 0x0c) | 1);
  repeat(kChannel, 0);
  auto read = []() -> u32 {
    cpu::write_port<u8>(kCommand, kChannel << 6);  // latches the count
    u32 low = cpu::read_port<u8>(kFirstChannel + kChannel);
    return ~(cpu::read_port<u8>(kFirstChannel + kChannel) << 8 | low);
  };
  return {{kHertz, 0xffff, read}};
}

void set_periodic(unsigned rate) {
  if (rate == 0) return cpu::write_port<u8>(kCommand, kOnce);  // and it never gets a count
  repeat(0, std::min<u64>(kHertz / rate, UINT16_MAX));
}

}  // namespace pit

enum Cmos : u8 {
  kSeconds = 0,
  kMinutes = 2,
  kHours = 4,
  kDay = 7,
  kMonth,
  kYear,
  kStatus,
  kFormat
};

u8 read_cmos(u8 number) {
  cpu::write_port<u8>(0x70, number);
  return cpu::read_port<u8>(0x71);
}

// What the clock shows during an update, of up to two milliseconds, means nothing.
void await_update() {
  constexpr u8 kUpdating = 0x80;
  for (unsigned tries = 0; tries < 10'000 && read_cmos(kStatus) & kUpdating; tries++) continue;
}

// The year counts from March here, which puts the leap day last.
i64 days_since_1970(i64 year, i64 month, i64 day) {
  if (month < 3) year--, month += 12;
  return 365 * year + year / 4 - year / 100 + year / 400 + (153 * (month - 3) + 2) / 5 + day -
         719469;
}

i64 sample_real_time_clock() {
  constexpr u8 kAfternoon = 0x80, k24Hours = 2, kBinary = 4;
  await_update();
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

std::optional<ReferenceClock> start_hpet() { return hpet::start(); }
std::optional<ReferenceClock> start_pit() { return pit::start(); }

std::optional<ReferenceClock> start_acpi_timer() {
  if (!fixed_hardware().timer) return std::nullopt;
  return {{3'579'545, 0xff'ffff, [] { return fixed_hardware().timer.read<u32>(); }}};
}

void set_periodic_timer(unsigned hertz) {
  pit::set_periodic(hpet::set_periodic(hertz) ? 0 : hertz);
}

bool real_time_clock_runs() {
  constexpr u8 kDivider = 0x70, kCounting = 0x20, kBeingSet = 0x80;
  return (read_cmos(kStatus) & kDivider) == kCounting && !(read_cmos(kFormat) & kBeingSet);
}

u8 real_time_clock_second() {
  await_update();
  return read_cmos(kSeconds);
}

i64 read_real_time_clock() {
  constexpr u8 kAbsent = 0xff;
  if (read_cmos(kStatus) == kAbsent) return 0;
  i64 seconds = sample_real_time_clock();
  // A reading during which the second changed may be wrong.
  return seconds == sample_real_time_clock() ? seconds : sample_real_time_clock();
}
