// How a signal gets from its sender to a thread.
//
// A sender queues the signal, and then offers it to one thread that does not block it. A thread
// looks only for the signals that it has been offered, and for those that it has just unblocked.
// One that blocks a signal, or ends, stores its mask and then passes on what it was offered. Each
// side has a fence between its store and its loads, so no signal is left with nobody to take it.
//
// Lock order: a TimerSlot, a heap of timers, MembershipFreeze, job_lock, Process::threads,
// a SignalQueue.
#pragma once

#include "kernel/signal/signal.hh"

// Returns whether test(Task&) holds for some thread, as ThreadSet::find() does.
bool find_thread(Process& process, auto test) {
  return process.threads.find([&](ThreadLink& thread) { return test(static_cast<Task&>(thread)); });
}

// These two return false if the signal was ignored, or merged with a pending one. EAGAIN if a
// real-time signal would exceed RLIMIT_SIGPENDING.
Result<bool> post_signal(Process& process, const siginfo_t& info);
Result<bool> post_signal(Task& task, const siginfo_t& info);
// For a timer's own entry, which needs no memory. These return false if the signal was ignored.
bool post_signal(Process& process, QueuedSignal& entry);
bool post_signal(Task& task, QueuedSignal& entry);

// For kill and tkill, when they name the caller's process or the caller. If the caller would take
// the signal at once, these leave it in its hand and touch no queue. Otherwise they return false.
bool signal_own_process(Task& task, int signal);
bool signal_own_thread(Task& task, int signal);

// Removes one of `wanted`, the task's own first. Returns false if there is none.
bool take_signal(Task& task, SignalSet wanted, siginfo_t& info);
// The task has one in its hand.
void take_signal_in_hand(Task& task, siginfo_t& info);
// Removes one that the task has been offered, and forgets the offers that then no longer stand.
bool take_offered_signal(Task& task, siginfo_t& info);

// Offers to other threads those of `signals` that are pending for the process.
void pass_on_signals(Process& process, SignalSet signals);
// From the process's queue and from every thread's.
void discard_signals(Process& process, SignalSet signals);

// Call this after catching or blocking `signals`, for the timers that found them ignored.
void resume_timers(Process& process, SignalSet signals);
// Call this before catching, awaiting or asking after `signals`.
void declare_interest(Process& process, SignalSet signals);

// Job control. `continuations` is the process's count from before the stop signal was taken.
void stop_process(Process& process, int signal, u32 continuations);
void continue_process(Process& process);

// What kill, tgkill and their kin do once they have found the target. Signal zero only checks.
siginfo_t signal_from(const Task& sender, int signal, int code);
Result<> send_as_user(const Task& sender, Process& target, const siginfo_t& info);
// For one that crosses a PID namespace's edge: the sender, as the target knows it.
siginfo_t as_seen_by(const Process& target, const Task& sender, siginfo_t info);
// A `pid` of zero stands for any.
Result<> send_to_thread(const Task& sender, int pid, int tid, const siginfo_t& info);
// Succeeds if any member could be signalled.
Result<> send_to_group(const Task& sender, i64 group, const siginfo_t& info);
// Reads a siginfo that a program has made. `signal`, if given, replaces its number.
Result<siginfo_t> load_signal_info(UserIn<siginfo_t> from, std::optional<int> signal = {});
// Only to itself may a task pose as the kernel or as kill.
Result<> check_origin(const Task& sender, const siginfo_t& info, int target);
// Reads a mask whose size the program states.
Result<SignalSet> load_signal_set(UserIn<SignalSet> set, size_t size);

// What a wait status says, as SIGCHLD and waitid say it.
siginfo_t describe_status(int signal, int status);
