#include "kernel/log/log.hh"

#include "kernel/arch/firmware/boot_info.hh"
#include "kernel/sync/spinlock.hh"
#include "kernel/time/clock.hh"

namespace {

struct Ring {
  std::array<char, kLogCapacity> text;
  u64 written;

  char& at(u64 position) { return text[position % kLogCapacity]; }
};
alignas(kCacheLine) Guarded<Ring> ring;

void log_line(bool on_console, const char* format, va_list arguments) {
  FixedText<256> line;
  Nanoseconds now = monotonic_now();
  line.print("[%5ld.%06ld] ", now / kSecond, now % kSecond / kMicrosecond);
  line.print_list(format, arguments);

  auto log = ring.lock();
  for (char character : line.view()) log->at(log->written++) = character;
  log->at(log->written++) = '\n';
  if (on_console) {
    console_hooks.call(line.view());
    console_hooks.call("\r\n");
  }
}

}  // namespace

void log_info(const char* format, ...) {
  va_list arguments;
  va_start(arguments, format);
  log_line(!boot_info().option("quiet"), format, arguments);
  va_end(arguments);
}

void log_warning(const char* format, ...) {
  va_list arguments;
  va_start(arguments, format);
  log_line(true, format, arguments);
  va_end(arguments);
}

void read_log(TextSink& sink) {
  auto log = ring.lock();
  u64 position = 0;
  if (log->written > kLogCapacity) {
    position = log->written - kLogCapacity;
    while (log->at(position++) != '\n') continue;
  }
  while (position < log->written) {
    size_t length = std::min(log->written - position, kLogCapacity - position % kLogCapacity);
    sink.append({&log->at(position), length});
    position += length;
  }
}

void EmergencyConsole::append(std::string_view text) {
  for (const char& character : text)
    emergency_console_hooks.call(character == '\n' ? "\r\n" : std::string_view(&character, 1));
}
