// The settings in /proc/sys/kernel that name core files.
#pragma once

#include "fs/procfs/tree.hh"

namespace proc {

struct CoreSettings {
  std::array<char, 128> pattern = {"core"};  // it ends with a null
  bool uses_pid = false;
};
CoreSettings core_settings();

void print_core_pattern(TextSink& text);
Result<> store_core_pattern(std::string_view text, const Subject&);
void print_core_uses_pid(TextSink& text);
Result<> store_core_uses_pid(std::string_view text, const Subject&);

}  // namespace proc
