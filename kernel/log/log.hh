// The kernel's log.
#pragma once

#include "kernel/lib/format.hh"
#include "kernel/lib/hook.hh"

// Each adds one line to the log. Warnings reach the console even after the boot option `quiet`.
[[gnu::format(printf, 1, 2)]] void log_info(const char* format, ...);
[[gnu::format(printf, 1, 2)]] void log_warning(const char* format, ...);

// The most recent lines, as dmesg shows them.
inline constexpr size_t kLogCapacity = 16384;
void read_log(TextSink& sink);

// For a panic or an NMI: it takes no lock, and returns when the hardware has the text.
class EmergencyConsole final : public TextSink {
  void append(std::string_view text) override;
};

// Consoles show the bytes as they are. The second list is for EmergencyConsole.
inline HookList<void(std::string_view bytes)> console_hooks, emergency_console_hooks;
