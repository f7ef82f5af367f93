#include "kernel/proc/syscall.hh"

#include "kernel/drivers/console.hh"

namespace {

struct CallName {
  unsigned number;
  const char* text;
};
constexpr CallName kNames[] = {
#include "syscall_names.inc"
};

// Numbers beyond the table share its last flag.
std::array<std::atomic<bool>, SYSCALL_TABLE_SIZE> reported;

}  // namespace

extern "C" {

[[gnu::used]] long unknown_syscall(const TrapFrame& frame) {
  std::atomic<bool>& flag = reported[std::min(frame.code, reported.size() - 1)];
  if (flag.load(relaxed) || flag.exchange(true)) return -ENOSYS;
  const CallName* name = std::ranges::find(kNames, frame.code, &CallName::number);
  if (name == std::end(kNames)) {
    log_warning("unimplemented system call %lu", frame.code);
  } else {
    log_warning("unimplemented system call %s", name->text);
  }
  return -ENOSYS;
}

[[gnu::used]] constinit std::array<SyscallEntry, SYSCALL_TABLE_SIZE> syscall_table = [] {
  std::array<SyscallEntry, SYSCALL_TABLE_SIZE> table;
  table.fill(unknown_syscall);
  return table;
}();
}

bool register_syscall(unsigned number, SyscallEntry entry) {
  syscall_table[number] = entry;
  return true;
}
