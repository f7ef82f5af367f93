// Calls about the machine as a whole.
#include <linux/random.h>
#include <linux/reboot.h>
#include <linux/sysinfo.h>

#include "fs/vfs/superblock.hh"
#include "kernel/dev/power/power.hh"
#include "kernel/log/log.hh"
#include "kernel/log/unimplemented.hh"
#include "kernel/mem/vmstat.hh"
#include "kernel/namespaces/uts.hh"
#include "kernel/random/random.hh"
#include "kernel/signal/signal.hh"
#include "kernel/syscall/retry.hh"
#include "kernel/syscall/syscall.hh"
#include "kernel/system/load.hh"
#include "kernel/system/system_name.hh"
#include "kernel/task/pid_namespace.hh"

namespace {

SystemNames& own_names() { return UtsNamespace::names_for(current_caller().credentials()); }

Result<long> set_name(const Task& task, SystemNameField field, UserIn<char> given, unsigned size) {
  if (!task.credentials().can(CAP_SYS_ADMIN)) return Error(EPERM);
  char name[__NEW_UTS_LEN];
  if (size > sizeof name) return Error(EINVAL);
  TRY(given.read(name, size));
  return zero_or_error(set_system_name(field, {name, size}));
}

// Copies the end of the log, as much as fits.
Result<long> copy_log(UserOut<char> out, int capacity) {
  class Buffer final : public TextSink {
   public:
    void append(std::string_view text) override {
      size += text.copy(bytes.data() + size, bytes.size() - size);
    }
    HeapArray<char> bytes;
    size_t size = 0;
  } log;
  if (!out || capacity < 0) return Error(EINVAL);
  log.bytes = TRY(HeapArray<char>::create(kLogCapacity));
  read_log(log);
  size_t size = std::min<size_t>(log.size, capacity);
  TRY(out.write(log.bytes.data() + log.size - size, size));
  return size;
}

// In a PID namespace, reboot ends only that. Its init's status tells the parent which was asked.
Result<long> reboot_namespace(Task& task, PidNamespace& own, u32 command) {
  bool restarts = command == LINUX_REBOOT_CMD_RESTART || command == LINUX_REBOOT_CMD_RESTART2;
  if (!restarts && command != LINUX_REBOOT_CMD_POWER_OFF && command != LINUX_REBOOT_CMD_HALT)
    return Error(EINVAL);
  own.reboot_status.store(restarts ? SIGHUP : SIGINT);
  if (Borrowed<Process> init = own.init()) send_signal(*init, SIGKILL);
  send_signal(task, SIGKILL);
  return 0;
}

}  // namespace

new_utsname system_name() { return own_names().text; }

Result<> set_system_name(SystemNameField field, std::string_view name) {
  if (name.size() > __NEW_UTS_LEN) return Error(EINVAL);
  Holding holding(own_names().writers);
  char* text = own_names().text.*field;
  std::fill(std::ranges::copy(name, text).out, text + __NEW_UTS_LEN, 0);
  return {};
}

SYSCALL(uname, UserOut<new_utsname> out) { return zero_or_error(out.store(own_names().text)); }

SYSCALL(sethostname, UserIn<char> name, unsigned size) {
  return set_name(task, &new_utsname::nodename, name, size);
}

SYSCALL(setdomainname, UserIn<char> name, unsigned size) {
  return set_name(task, &new_utsname::domainname, name, size);
}

SYSCALL(sysinfo, UserOut<struct sysinfo> out) {
  static_assert(kLoadShift == SI_LOAD_SHIFT);
  MemoryUsage memory = memory_usage();
  struct sysinfo info;
  zero_bytes(&info, sizeof info);
  info.uptime = (monotonic_now() + kSecond - 1) / kSecond;
  std::ranges::copy(load_averages(), info.loads);
  info.totalram = memory.total_pages * kPageSize;
  info.freeram = memory.free_pages * kPageSize;
  info.sharedram = vmstat.shmem_pages.total() * kPageSize;
  info.procs = std::min<unsigned>(count_tasks(), UINT16_MAX);
  info.mem_unit = 1;
  return zero_or_error(out.store(info));
}

[[gnu::flatten]] SYSCALL(getrandom, UserOut<u8> out, size_t size, unsigned flags) {
  if (flags & ~(GRND_NONBLOCK | GRND_RANDOM | GRND_INSECURE)) return Error(EINVAL);
  if (flags & GRND_RANDOM && flags & GRND_INSECURE) return Error(EINVAL);
  size = std::min<size_t>(size, INT32_MAX);
  std::array<u8, 512> buffer;
  size_t done = 0;
  while (done < size) {
    std::span part(buffer.data(), std::min(buffer.size(), size - done));
    fill_random(part);
    if (!with_retry([&] { return (out + done).write(part.data(), part.size()); }))
      return done ? Result<long>(done) : Error(EFAULT);
    done += part.size();
    if (done % kPageSize != 0) continue;
    if (interrupted(task, Interrupt::kAnySignal)) break;
    yield_point();
  }
  return done;
}

SYSCALL(reboot, u32 magic, u32 second_magic, u32 command) {
  constexpr std::array<u32, 4> kSecondMagics = {LINUX_REBOOT_MAGIC2, LINUX_REBOOT_MAGIC2A,
                                                LINUX_REBOOT_MAGIC2B, LINUX_REBOOT_MAGIC2C};
  if (!task.credentials().can(CAP_SYS_BOOT)) return Error(EPERM);
  if (magic != LINUX_REBOOT_MAGIC1 || std::ranges::count(kSecondMagics, second_magic) == 0) {
    return Error(EINVAL);
  }
  if (PidNamespace* own = task.process().pid_namespace)
    return reboot_namespace(task, *own, command);
  sync_hooks.call();
  switch (command) {
    case LINUX_REBOOT_CMD_POWER_OFF: power_off();
    case LINUX_REBOOT_CMD_HALT: halt_machine();
    case LINUX_REBOOT_CMD_RESTART:
    case LINUX_REBOOT_CMD_RESTART2: reset_machine();
    case LINUX_REBOOT_CMD_CAD_ON:
    case LINUX_REBOOT_CMD_CAD_OFF: return UNIMPLEMENTED(EINVAL, "reboot", "Ctrl-Alt-Del");
    default: return Error(EINVAL);
  }
}

// The log can be read, by root, but not consumed or cleared.
REPEATABLE_SYSCALL(syslog, int action, UserOut<char> out, int capacity) {
  enum { kClose = 0, kOpen = 1, kReadAll = 3, kSize = 10 };  // Linux has no header for these
  if (!task.credentials().can(CAP_SYSLOG)) return Error(EPERM);
  switch (action) {
    case kClose:
    case kOpen: return 0;
    case kReadAll: return copy_log(out, capacity);
    case kSize: return kLogCapacity;
    default: return UNIMPLEMENTED(EINVAL, "syslog", "consuming, clearing or filtering the log");
  }
}
