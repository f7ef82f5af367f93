#include "kernel/ptrace/reports.hh"

#include <linux/wait.h>

#include "kernel/ptrace/tracee.hh"

namespace {

bool is_candidate(const Tracee& tracee, const Task& caller, const TraceQuery& query) {
  return (!(query.options & __WNOTHREAD) || tracee.terms.tracer_thread == &caller) &&
         (!query.group || tracee.process->group()->id() == *query.group) &&
         (tracee.task || query.options & WEXITED);
}

// Its stops are news whatever the options say.
bool has_news(const Tracee& tracee) {
  return tracee.status != Tracee::kNoReport && (!tracee.task || tracee.is_held());
}

TraceReport collect(Tracee& tracee, int options) {
  TraceReport report = {true, tracee.id, tracee.status, tracee.last_user, tracee.process.get()};
  if (options & WNOWAIT) return report;
  report.releases_process = tracee.is_ended_process();
  tracee.resume_signal = 0;  // if the tracer now exits, the signal that it has seen is lost
  tracee.task ? tracee.withdraw_report() : tracee.unlink();
  return report;
}

}  // namespace

TraceReport collect_from_tracees(Task& caller, const TraceQuery& query) {
  Tracer& tracer = *Tracer::of(caller.process());
  Holding holding(tracer.lock);
  if (query.id) {
    Tracee* tracee = tracer.find(query.id);
    if (!tracee || !is_candidate(*tracee, caller, query)) return {};
    return has_news(*tracee) ? collect(*tracee, query.options) : TraceReport{true};
  }
  for (Tracee& tracee : tracer.reports) {
    if (is_candidate(tracee, caller, query) && has_news(tracee))
      return collect(tracee, query.options);
  }
  Tracee* tracee = tracer.tracees.front();
  while (tracee && !is_candidate(*tracee, caller, query)) tracee = tracer.tracees.after(tracee);
  return {.has_candidates = tracee != nullptr};
}

bool traces(const Process& parent, const Process& child) {
  const Task* first = child.id.task.load(acquire);  // pairs with TaskBuilder::publish_process()
  Tracee* tracee = first ? tracee_of(*first) : nullptr;
  return tracee && tracee->tracer_process.get() == &parent;
}
