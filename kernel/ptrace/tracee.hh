// The link between a traced thread and its tracer.
//
// A Tracee lasts from one attachment to the detachment, or until the tracer has collected the
// thread's end. One lock, in the tracer's process, guards all of that process's tracees, so
// unrelated tracers share nothing.
//
// A thread enters and leaves a stop under that lock. So while the tracer holds the lock and sees it
// stopped, the thread's registers and signal mask are the tracer's to change. The thread itself
// reads what the tracer has set with no lock.
//
// Lock order: Tracer::lock, and then the locks of processes and signals.
#pragma once

#include <linux/ptrace.h>

#include "kernel/ptrace/registers.hh"
#include "kernel/ptrace/watchpoints.hh"

class Tracer;

// What a stop's code has beside SIGTRAP: the mark of PTRACE_O_TRACESYSGOOD, or an event.
inline constexpr int kSyscallMark = 0x80;
constexpr int event_code(int event) { return SIGTRAP | event << 8; }

// What a tracee inherits when it makes another.
struct TraceTerms {
  Task* tracer_thread = nullptr;  // good until the tracee is detached
  u32 options = 0;
  bool is_seized = false;
  bool is_privileged = false;  // whoever began the trace had CAP_SYS_PTRACE
};

class Tracee final : public Refcounted, public SlabAllocated<Tracee> {
 public:
  enum class State : u8 { kRunning, kStopped, kListening, kEnded, kDetached };
  // How the tracer last resumed it.
  struct Pace {
    bool steps = false;
    bool stops_at_calls = false;
    bool skips_calls = false;
  };
  static constexpr int kNoReport = -1;

  // It is not linked yet.
  static Result<Ref<Tracee>> create(Task& task, const TraceTerms& terms, Process& tracer_process);
  Tracee(Task& task, const TraceTerms& terms, Process& tracer_process);

  Tracer& tracer() const;
  bool wants(int event) const { return terms.options & 1U << event; }

  // For the thread itself. It stops with `code` in its wait status, until the tracer resumes it or
  // it is killed. Returns the signal that it is to get: the tracer's choice, or else `signal`.
  int stop(int code, siginfo_t* info, u64 message = 0, int signal = 0);
  // The same for a stop that no signal caused.
  int trap(int code, u64 message = 0);

  // The rest need the tracer's lock.

  // Fails with EPERM if the thread has a tracer, if either is exiting, or if `confirm` fails. That
  // is called when the thread can already see that it is traced.
  Result<> link(bool (*confirm)(Tracee&) = nullptr);
  // The caller may go on borrowing it.
  void unlink();
  void rename(int new_id);
  // Whether the tracer may inspect and resume it.
  bool is_held() const { return state == State::kStopped && (is_doomed || !task->is_killed()); }
  // Whether it has a report for a whole process, whose parent has not yet been told.
  bool is_ended_process() const { return !task && status != kNoReport && !kept_id.number(); }
  // Leaves a status for wait(), and sends SIGCHLD. The caller then unlocks, and wakes the waiters.
  void report(int wait_status);
  void withdraw_report();
  void wake_waiters() const;

  int id;
  Task* task;  // null once it has ended
  const Ref<Process> process, tracer_process;
  TraceTerms terms;
  State state = State::kRunning;
  Pace pace;
  int status = kNoReport;
  u32 last_user = 0;  // its real one, at the time of that report
  PidEntry kept_id;   // of a later thread that has ended

  // Of the present stop.
  siginfo_t* stop_info = nullptr;  // null for a group stop of a thread that was not seized
  u64 stop_message = 0;
  int resume_signal = 0;

  // The thread's own.
  bool is_in_call = false;
  bool is_doomed = false;       // it was killed before this stop, which is its last
  bool lent_trap_flag = false;  // the flag in its frame is not the program's own
  u32 seen_continuations = 0;

  Watchpoints watchpoints;
  ParkedRegisters registers;

  TreeLink<Tracee> by_id;
  ListLink<Tracee> by_report;
  static bool precedes(const Tracee& one, const Tracee& other) { return one.id < other.id; }

 private:
  bool may_leave_stop();
};

// A process that has traced. It lasts as long as the process.
class Tracer final : public Refcounted, public SlabAllocated<Tracer> {
 public:
  Tracer() : Refcounted(Mode::kEager) {}
  // Null if the process has never traced.
  static Tracer* of(const Process& process) {
    return static_cast<Tracer*>(process.reports.tracer.borrow().get());
  }

  // Under the lock.
  Tracee* find(int id) const {
    Tracee* found = tracees.last_that([id](Tracee& each) { return each.id <= id; });
    return found && found->id == id ? found : nullptr;
  }

  SpinLock lock;
  Tree<Tracee, &Tracee::by_id, Tracee::precedes> tracees;  // counted
  List<Tracee, &Tracee::by_report> reports;                // with the oldest first
  u32 renames = 0;  // after one, a walk in order of ID starts again
};

inline Tracer& Tracee::tracer() const { return *Tracer::of(*tracer_process); }

// Null unless the thread is traced. It is borrowed.
inline Tracee* tracee_of(const Task& task) { return task.tracee.load(); }
