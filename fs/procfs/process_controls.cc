// The files of /proc/PID that show what has been set for a process, and those that set it.
#include <linux/oom.h>

#include "fs/procfs/files.hh"
#include "kernel/mem/pool.hh"
#include "kernel/process/priority.hh"
#include "kernel/task/targets.hh"
#include "vm/calls/oom.hh"

namespace proc {
namespace {

void print_limit(TextSink& text, u64 limit) {
  if (limit == RLIM64_INFINITY) return text.print("%-20s ", "unlimited");
  text.print("%-20lu ", limit);
}

// Only root may go below what root last set.
Result<> set_oom_adjustment(Process& process, i64 value) {
  if (value < OOM_SCORE_ADJ_MIN || value > OOM_SCORE_ADJ_MAX) return Error(EINVAL);
  bool privileged = current_task().credentials().can(CAP_SYS_RESOURCE);
  auto writers_in_turn = process.threads.lock();
  Process::OomAdjustment& adjustment = process.oom_adjustment;
  if (value < adjustment.floor && !privileged) return Error(EACCES);
  adjustment.value = static_cast<short>(value);
  if (privileged) adjustment.floor = adjustment.value;
  return {};
}

Result<Task*> slack_owner(const Subject& subject) {
  if (!subject.task) return Error(ESRCH);
  if (subject.task != &current_task() && !current_task().credentials().can(CAP_SYS_NICE))
    return Error(EPERM);
  return subject.task;
}

}  // namespace

void print_limits(TextSink& text, const Subject& subject) {
  static constexpr std::array<std::pair<const char*, const char*>, RLIM_NLIMITS> kLabels = {{
      {"cpu time", "seconds"},
      {"file size", "bytes"},
      {"data size", "bytes"},
      {"stack size", "bytes"},
      {"core file size", "bytes"},
      {"resident set", "bytes"},
      {"processes", "processes"},
      {"open files", "files"},
      {"locked memory", "bytes"},
      {"address space", "bytes"},
      {"file locks", "locks"},
      {"pending signals", "signals"},
      {"msgqueue size", "bytes"},
      {"nice priority", ""},
      {"realtime priority", ""},
      {"realtime timeout", "us"},
  }};
  text.print("%-25s %-20s %-20s %-10s\n", "Limit", "Soft Limit", "Hard Limit", "Units");
  for (size_t resource = 0; resource < kLabels.size(); resource++) {
    text.print("Max %-21s ", kLabels[resource].first);
    print_limit(text, subject.process->limits[resource].rlim_cur);
    print_limit(text, subject.process->limits[resource].rlim_max);
    text.print(*kLabels[resource].second ? "%-10s\n" : "%s\n", kLabels[resource].second);
  }
}

void print_personality(TextSink& text, const Subject& subject) {
  const Credentials* credentials = subject.credentials();
  text.print("%08x\n", credentials ? credentials->personality : 0);
}

void print_name(TextSink& text, const Subject& subject) { text.print("%s\n", subject.name()); }

Result<> store_name(std::string_view text, const Subject& subject) {
  if (subject.process != &current_task().process()) return Error(EINVAL);
  rename_task(*subject.task, text);
  return {};
}

// Linux scales it to lie from 0 to about 2000.
void print_oom_score(TextSink& text, const Subject& subject) {
  std::optional<i64> badness = oom_badness(*subject.process);
  i64 thousandths = badness.value_or(0) * 1000 / static_cast<i64>(pool::total_pages());
  text.print("%ld\n", badness ? (1000 + thousandths) * 2 / 3 : 0);
}

void print_oom_adjustment(TextSink& text, const Subject& subject) {
  text.print("%d\n", subject.process->oom_adjustment.value);
}

Result<> store_oom_adjustment(std::string_view text, const Subject& subject) {
  return set_oom_adjustment(*subject.process, TRY(parse_setting(text)));
}

// The old file has the same setting, on a scale from -17 to 15.
void print_old_oom_adjustment(TextSink& text, const Subject& subject) {
  int scaled = subject.process->oom_adjustment.value * -OOM_DISABLE / OOM_SCORE_ADJ_MAX;
  text.print("%d\n", std::min(scaled, OOM_ADJUST_MAX));
}

Result<> store_old_oom_adjustment(std::string_view text, const Subject& subject) {
  i64 value = TRY(parse_setting(text));
  if (value < OOM_DISABLE || value > OOM_ADJUST_MAX) return Error(EINVAL);
  return set_oom_adjustment(*subject.process, value == OOM_ADJUST_MAX
                                                  ? OOM_SCORE_ADJ_MAX
                                                  : value * OOM_SCORE_ADJ_MAX / -OOM_DISABLE);
}

Result<> print_timer_slack(TextSink& text, const Subject& subject) {
  text.print("%lu\n", TRY(slack_owner(subject))->timer_slack);
  return {};
}

// Zero stands for the thread's default.
Result<> store_timer_slack(std::string_view text, const Subject& subject) {
  i64 slack = TRY(parse_setting(text));
  if (slack < 0) return Error(EINVAL);
  set_timer_slack(*TRY(slack_owner(subject)), slack);
  return {};
}

}  // namespace proc
