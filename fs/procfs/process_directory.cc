// The layout of /proc/PID.
#include "fs/mount/listing.hh"
#include "fs/procfs/files.hh"
#include "kernel/task/targets.hh"

namespace proc {
namespace {

Result<FsContext*> context_of(const Subject& subject) {
  FsContext* context = subject.task->fs_context.get();
  if (!context) return Error(ENOENT);
  return context;
}

Result<Path> root_of(const Subject& subject) { return Path(TRY(context_of(subject))->root()); }

Result<Path> working_directory_of(const Subject& subject) {
  return Path(TRY(context_of(subject))->working_directory());
}

template <auto kPrint>
Result<> print_from_root(TextSink& text, const Subject& subject) {
  Result<Path> root = subject.task ? root_of(subject) : Error(ENOENT);
  return root ? kPrint(text, *subject.credentials(), PathRef(*root)) : Error(EINVAL);
}

void print_children(TextSink& text, const Subject& subject) {
  for_each_process_slowly([&](Process& process) {
    if (process.parent_thread.load(relaxed) == subject.task)
      text.print("%d ", subject.shown(process.pid()));
  });
}

constexpr Entry only_for_owner(Entry entry) {
  entry.mode &= ~(S_IRWXG | S_IRWXO);
  return private_entry(entry);
}

constexpr Entry for_everyone(Entry entry) {
  entry.mode |= S_IWGRP | S_IWOTH;
  return entry;
}

extern const Series kThreads;

constexpr Entry threads_directory() {
  Entry entry = directory("task", {}, &kThreads);
  entry.adjust = [](InodeAttributes& attributes, const Subject& subject) {
    attributes.links += subject.process->threads.lock()->count;
  };
  return entry;
}

constexpr Entry descriptors_directory() {
  Entry entry = only_for_owner(directory("fd", {}, &kDescriptorLinks));
  entry.size = count_descriptors;
  return entry;
}

// A process's directory has all but the last, and a thread's has all but the first.
constexpr std::array kEntries = {
    threads_directory(),
    descriptors_directory(),
    directory("fdinfo", {}, &kDescriptorDetails),
    file<print_stat>("stat"),
    file<print_status>("status"),
    file<print_memory_totals>("statm"),
    file<print_arguments>("cmdline"),
    only_for_owner(file<print_environment>("environ")),
    file<print_name>("comm", store_name),
    file<print_limits>("limits"),
    file<print_turns>("schedstat"),
    file<print_scheduling_details>("sched"),
    file<print_wait_channel>("wchan"),
    only_for_owner(file<print_transfers>("io")),
    only_for_owner(file<print_auxiliary_vector>("auxv")),
    file<print_oom_score>("oom_score"),
    file<print_oom_adjustment>("oom_score_adj", store_oom_adjustment),
    file<print_old_oom_adjustment>("oom_adj", store_old_oom_adjustment),
    for_everyone(file<print_timer_slack>("timerslack_ns", store_timer_slack)),
    private_entry(file<print_maps>("maps")),
    private_entry(file<print_maps_with_sizes>("smaps")),
    private_entry(file<print_sizes_of_maps>("smaps_rollup")),
    private_entry(file<print_numa_maps>("numa_maps")),
    Entry{.name = "mem", .mode = S_IFREG | 0600, .open = open_memory},
    fixed("cgroup", "0::/\n"),
    fixed("cpuset", "/\n"),
    only_for_owner(file<print_personality>("personality")),
    fixed("uid_map", "         0          0 4294967295\n"),
    fixed("gid_map", "         0          0 4294967295\n"),
    file<print_from_root<print_mounts>>("mounts"),
    file<print_from_root<print_mount_details>>("mountinfo"),
    shortcut("exe", executable_of),
    shortcut("cwd", working_directory_of),
    shortcut("root", root_of),
    directory("ns", kNamespaceLinks),
    directory("net", kNetworkFiles),
    file<print_children>("children"),
};

bool has_thread(const Subject& subject, int tid) {
  Borrowed<Task> thread = find_task(subject.meant(tid));
  return thread && &thread->process() == subject.process;
}

constinit const Series kThreads = {
    directory("", std::span(kEntries).subspan(1)),
    [](Batch& batch, const Subject& subject) {
      if (batch.probe(subject.threads(), [&](int tid) { return has_thread(subject, tid); })) return;
      subject.process->for_each_thread(
          [&](Task& thread) { batch.offer(subject.shown(thread.tid)); });
    },
    [](int tid, const Subject& subject) -> std::optional<SubjectId> {
      if (!has_thread(subject, tid)) return std::nullopt;
      return subject.id.about(*subject.process, subject.meant(tid));
    },
};

}  // namespace

// Any thread's ID can be looked up, though only processes are listed.
constinit const Series kProcesses = {
    directory("", std::span(kEntries).first(kEntries.size() - 1)),
    [](Batch& batch, const Subject& top) {
      auto exists = [&](int pid) { return find_process(top.meant(pid)); };
      if (batch.probe(live_tasks.total(), exists)) return;
      for_each_process([&](Process& process) {
        if (int pid = top.shown(process.pid())) batch.offer(pid);
      });
    },
    [](int given, const Subject& top) -> std::optional<SubjectId> {
      int id = top.meant(given);
      Borrowed<Process> process = find_process_or_owner(id);
      if (!process) return std::nullopt;
      return top.id.about(*process, id == process->pid() ? 0 : id);
    },
};

}  // namespace proc
