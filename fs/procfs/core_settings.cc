#include "fs/procfs/core_settings.hh"

#include "kernel/log/unimplemented.hh"

namespace proc {

static Guarded<CoreSettings> settings;

CoreSettings core_settings() { return *settings.lock(); }

void print_core_pattern(TextSink& text) { text.print("%s\n", core_settings().pattern.data()); }

Result<> store_core_pattern(std::string_view text, const Subject&) {
  if (text.starts_with('|'))
    return UNIMPLEMENTED(EINVAL, "write", "piping core dumps to a program");
  decltype(CoreSettings::pattern) pattern{};
  text.substr(0, text.find('\n')).copy(pattern.data(), pattern.size() - 1);
  settings.lock()->pattern = pattern;
  return {};
}

void print_core_uses_pid(TextSink& text) { text.print("%d\n", core_settings().uses_pid); }

Result<> store_core_uses_pid(std::string_view text, const Subject&) {
  bool uses_pid = TRY(parse_setting(text)) != 0;
  settings.lock()->uses_pid = uses_pid;
  return {};
}

}  // namespace proc
