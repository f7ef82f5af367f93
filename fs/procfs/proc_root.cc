// The top of /proc.
#include <linux/magic.h>

#include "fs/devfs/devices.hh"
#include "fs/mount/types.hh"
#include "fs/procfs/files.hh"
#include "kernel/arch/firmware/boot_info.hh"
#include "kernel/dev/power/power.hh"
#include "kernel/ipc/sysv/listing.hh"
#include "kernel/log/unimplemented.hh"
#include "kernel/system/system_name.hh"

namespace proc {
namespace {

Result<> print_self(TextSink& text, const Subject& subject) {
  int pid = subject.shown(current_task().process().pid());
  if (pid == 0) return Error(ENOENT);
  text.print("%d", pid);
  return {};
}

Result<> print_thread_self(TextSink& text, const Subject& subject) {
  TRY(print_self(text, subject));
  text.print("/task/%d", subject.shown(current_task().tid));
  return {};
}

void print_own_mounts(TextSink& text) { text.append("self/mounts"); }

void print_version(TextSink& text) {
  new_utsname name = system_name();
  text.print("%s version %s (abel@abel) (gcc " __VERSION__ ") %s\n", name.sysname, name.release,
             name.version);
}

void print_command_line(TextSink& text) {
  text.append(boot_info().command_line);
  text.append("\n");
}

Result<> obey_system_request(std::string_view text, const Subject&) {
  if (text.starts_with('c')) panic("crash requested through /proc/sysrq-trigger");
  if (text.starts_with('b')) reset_machine();
  if (text.starts_with('o')) power_off();
  if (text.starts_with('s')) return {};  // files live in memory, so there is nothing to flush
  return UNIMPLEMENTED(EINVAL, "write", "requests to /proc/sysrq-trigger other than b, c, o and s");
}

constexpr std::array kSystemV = {
    file<print_message_queues>("msg"),
    file<print_semaphore_sets>("sem"),
    file<print_segments>("shm"),
};

constexpr std::array kEntries = {
    link<print_self>("self"),
    link<print_thread_self>("thread-self"),
    directory("sys", kSettings),
    directory("net", kNetworkFiles),
    directory("sysvipc", kSystemV),
    directory("abel", kDebugging),
    file<print_core_times>("stat"),
    file<print_core_turns>("schedstat"),
    file<print_interrupts>("interrupts"),
    file<print_locks>("locks"),
    file<print_memory>("meminfo"),
    file<print_paging>("vmstat"),
    file<print_load>("loadavg"),
    file<print_uptime>("uptime"),
    file<print_processors>("cpuinfo"),
    file<print_version>("version"),
    file<print_command_line>("cmdline"),
    link<print_own_mounts>("mounts"),
    file<FileSystemType::print_all>("filesystems"),
    fixed("swaps", "Filename\t\t\t\tType\t\tSize\t\tUsed\t\tPriority\n"),
    fixed("diskstats", ""),
    file<print_partitions>("partitions"),
    fixed("modules", ""),
    trigger("sysrq-trigger", obey_system_request),
};

constexpr Entry kRoot = directory("", kEntries, &kProcesses);

const FileSystemType type("proc", [] {
  Task* mounter = running_task();  // none at boot
  return mount_table_of(kRoot, "proc", PROC_SUPER_MAGIC,
                        mounter ? mounter->process().pid_namespace : nullptr);
});

}  // namespace
}  // namespace proc
