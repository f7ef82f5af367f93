// /proc/PID/status.
#include "fs/procfs/files.hh"
#include "fs/procfs/topology.hh"
#include "kernel/arch/firmware/topology.hh"
#include "kernel/ptrace/tracing.hh"
#include "kernel/seccomp/filters.hh"
#include "kernel/task/targets.hh"

namespace proc {
namespace {

void print_escaped_name(TextSink& text, std::string_view name) {
  text.append("Name:\t");
  for (const char& c : name)
    text.append(c == '\n' ? "\\n" : c == '\\' ? "\\\\" : std::string_view(&c, 1));
  text.append("\n");
}

void print_in_each_namespace(TextSink& text, int id, const PidNamespace* outermost,
                             const PidNamespace* innermost) {
  if (innermost != outermost) print_in_each_namespace(text, id, outermost, innermost->outer());
  text.print("\t%d", innermost ? innermost->to_local(id) : id);
}

void print_identity(TextSink& text, const Subject& subject) {
  Process& process = *subject.process;
  const Credentials* credentials = subject.credentials();
  print_escaped_name(text, subject.name());
  if (const FsContext* context = subject.task ? subject.task->fs_context.get() : nullptr) {
    text.print("Umask:\t%04o\n", context->umask());
  }
  text.print("State:\t%s\nTgid:\t%d\nNgid:\t0\nPid:\t%d\nPPid:\t%d\nTracerPid:\t%d\n",
             subject.state(), subject.shown(process.pid()), subject.shown(subject.number()),
             subject.shown(process.parent_pid()),
             subject.task ? subject.shown(tracer_id_of(*subject.task)) : 0);
  auto print_ids = [&](const char* label, Credentials::Ids ids) {
    text.print("%s:\t%u\t%u\t%u\t%u\n", label, ids.real, ids.effective, ids.saved, ids.fs);
  };
  print_ids("Uid", credentials ? credentials->user : process.last_user);
  print_ids("Gid", credentials ? credentials->group : Credentials::Ids());
  text.print("FDSize:\t%lu\nGroups:\t", descriptor_capacity(subject));
  if (!credentials || credentials->extra_groups.size() == 0) {
    text.append(" ");
  } else {
    for (u32 group : credentials->extra_groups) text.print("%u ", group);
  }
  Borrowed<ProcessGroup> group = process.group();
  for (auto [label, id] : {std::pair("NStgid", process.pid()),
                           {"NSpid", subject.number()},
                           {"NSpgid", group ? group->id() : 0},
                           {"NSsid", group ? group->session().id() : 0}}) {
    text.print("\n%s:", label);
    print_in_each_namespace(text, id, subject.id.view(), process.pid_namespace);
  }
  text.append("\nKthread:\t0\n");
}

void print_signals(TextSink& text, const Subject& subject) {
  const Process& process = *subject.process;
  const Task* task = subject.task;
  const Credentials* credentials = subject.credentials();
  text.print("Threads:\t%u\nSigQ:\t%lu/%lu\n", subject.threads(),
             credentials ? credentials->account->count(UserAccount::kSignals) : 0,
             process.limit(RLIMIT_SIGPENDING));
  text.print(
      "SigPnd:\t%016lx\nShdPnd:\t%016lx\nSigBlk:\t%016lx\nSigIgn:\t%016lx\nSigCgt:\t%016lx\n",
      task ? task->signals.queue.pending() : 0, process.signals.queue.pending(),
      task ? task->signals.blocked.load() : 0, process.signals.actions.ignored(),
      process.signals.actions.caught());
}

void print_privileges(TextSink& text, const Task* task) {
  const Credentials* credentials = task ? task->identity.get() : nullptr;
  Borrowed<Filters> filters = task ? Filters::of(*task) : nullptr;
  Capabilities sets = credentials ? credentials->capabilities : Capabilities{0, 0};
  text.print(
      "CapInh:\t%016lx\nCapPrm:\t%016lx\nCapEff:\t%016lx\nCapBnd:\t%016lx\nCapAmb:\t%016lx\n",
      sets.inheritable, sets.permitted, sets.effective, sets.bounding, sets.ambient);
  text.print("NoNewPrivs:\t%d\nSeccomp:\t%d\nSeccomp_filters:\t%zu\n",
             task && forgoes_new_privileges(*task), task ? seccomp_mode_of(*task) : 0,
             filters ? filters->newest_first.size() : 0);
  text.append("Speculation_Store_Bypass:\tunknown\nSpeculationIndirectBranch:\tunsupported\n");
}

void print_allowed(TextSink& text, const char* what, unsigned end, auto included) {
  text.print("%s_allowed:\t", what);
  print_mask(text, end, included);
  text.print("\n%s_allowed_list:\t", what);
  print_ranges(text, end, included);
  text.append("\n");
}

void print_scheduling(TextSink& text, const Subject& subject) {
  const Task* task = subject.remains();
  print_allowed(text, "Cpus", core_count(),
                [&](unsigned core) { return !task || task->affinity.contains(core); });
  print_allowed(text, "Mems", round_up(node_count(), 32),
                [](unsigned node) { return node < node_count(); });
  ResourceUsage usage = task ? task->usage : ResourceUsage();
  text.print("voluntary_ctxt_switches:\t%lu\nnonvoluntary_ctxt_switches:\t%lu\n", usage.sleeps,
             usage.preemptions);
}

}  // namespace

Result<> print_status(TextSink& text, const Subject& subject) {
  print_identity(text, subject);
  print_memory_status(text, subject);
  Subject now = TRY(subject.id.find());
  print_signals(text, now);
  print_privileges(text, now.remains());
  print_scheduling(text, now);
  return {};
}

}  // namespace proc
