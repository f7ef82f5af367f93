// The layout of /proc/PID.
#include "fs/proc/files.hh"
#include "kernel/proc/targets.hh"

namespace proc {
namespace {

Result<FsContext*> context_of(const Subject& subject) {
  FsContext* context = subject.task->fs_context.get();
  if (!context) return Error(ENOENT);
  return context;
}

Result<Location> root_of(const Subject& subject, int) {
  return TRY(context_of(subject))->root().location();
}

Result<Location> working_directory_of(const Subject& subject, int) {
  return TRY(context_of(subject))->working_directory().location();
}

// Null unless the caller may see them.
const FdTable* descriptors_of(const Subject& subject) {
  return subject.task && subject.check_access() ? subject.task->fd_table.get() : nullptr;
}

Result<Borrowed<File>> file_of(const Subject& subject, int fd) {
  const FdTable* table = descriptors_of(subject);
  Result<Borrowed<File>> file = table ? table->get_any(fd) : Error(ENOENT);
  return file ? file : Error(ENOENT);
}

constexpr Series kDescriptors = {
    shortcut("",
             [](const Subject& subject, int fd) -> Result<Location> {
               return TRY(file_of(subject, fd))->location();
             }),
    [](Batch& batch, const Subject& subject) {
      const FdTable* table = descriptors_of(subject);
      if (!table || batch.from() >= FdTable::kMaxDescriptors) return;
      for (auto fd = table->next_open(batch.from()); fd && !batch.full();
           fd = table->next_open(*fd + 1)) {
        batch.offer(*fd);
      }
    },
    [](int fd, const Subject& subject) -> std::optional<SubjectId> {
      if (!file_of(subject, fd)) return std::nullopt;
      return SubjectId(*subject.process, subject.is_thread ? subject.task->tid : 0);
    },
};

constexpr Entry only_for_owner(Entry entry) {
  entry.mode &= ~(S_IRWXG | S_IRWXO);
  return entry;
}

extern const Series kThreads;

constexpr std::array kProcessEntries = {
    directory("task", {}, &kThreads),  // first, because a thread's directory has all the others
    only_for_owner(directory("fd", {}, &kDescriptors)),
    file<print_stat>("stat"),
    file<print_status>("status"),
    file<print_memory_totals>("statm"),
    file<print_arguments>("cmdline"),
    only_for_owner(file<print_environment>("environ")),
    file<print_name>("comm", store_name),
    file<print_limits>("limits"),
    only_for_owner(file<print_maps>("maps")),
    only_for_owner(file<print_maps_with_sizes>("smaps")),
    fixed("cgroup", "0::/\n"),
    file<print_mounts>("mounts"),
    file<print_mount_details>("mountinfo"),
    shortcut("exe", executable_of),
    shortcut("cwd", working_directory_of),
    shortcut("root", root_of),
};

constinit const Series kThreads = {
    directory("", std::span(kProcessEntries).subspan(1)),
    [](Batch& batch, const Subject& subject) {
      subject.process->for_each_thread([&](Task& thread) { batch.offer(thread.tid); });
    },
    [](int tid, const Subject& subject) -> std::optional<SubjectId> {
      Borrowed<Task> thread = find_task(tid);
      if (!thread || &thread->process() != subject.process) return std::nullopt;
      return SubjectId(*subject.process, tid);
    },
};

}  // namespace

// Any thread's ID can be looked up, though only processes are listed.
constinit const Series kProcesses = {
    directory("", kProcessEntries),
    [](Batch& batch, const Subject&) {
      for_each_process([&](Process& process) { batch.offer(process.pid()); });
    },
    [](int id, const Subject&) -> std::optional<SubjectId> {
      Borrowed<Process> process = find_process_or_owner(id);
      if (!process) return std::nullopt;
      return SubjectId(*process, id == process->pid() ? 0 : id);
    },
};

}  // namespace proc
