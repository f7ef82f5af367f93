// Real-time threads: those under SCHED_FIFO or SCHED_RR, and those that inherit such a priority.
//
// A thread's *rank* is its real-time priority, from 1 to 99, or zero if it is an ordinary thread.
// The highest rank on a core runs. No second queue is needed for that: each rank waits in the usual
// one, at a virtual time far behind the next lower rank's. So taking the next thread is the same
// whether or not any is real-time.
#pragma once

#include "kernel/sched/thread.hh"

inline constexpr unsigned kHighestRank = 99;
inline constexpr Nanoseconds kRoundRobinSlice = 100 * kMillisecond;

// A queue's clock takes weeks to advance by half of this while a real-time thread waits.
inline constexpr Nanoseconds kRankSpan = Nanoseconds{1} << 55;
constexpr Nanoseconds lead_of_rank(unsigned rank) { return -kRankSpan * rank; }

// For a thread that has not started.
inline void give_rank(Thread& thread, unsigned rank) {
  thread.rank = rank;
  thread.yields_up_to = rank ? lead_of_rank(rank) : Thread::kOrdinaryYield;
}
// For any other, wherever it is. The caller keeps changes to one thread apart, and may hold spin
// locks.
void change_rank(Thread& thread, unsigned rank);

// In the interrupt, when a tick finds a real-time thread running.
void charge_real_time(Thread& running, Nanoseconds elapsed, Nanoseconds now);
// At a safe point, in place of turn_is_over(): takes from the queue the thread that should run
// instead of this one, if any.
Thread* take_successor_by_rank(Thread& running, bool has_ticked);

// Puts a waiter behind all of its own rank or higher. rank_of(const T&) tells that.
template <class T, ListLink<T> T::* kLink>
void line_up(List<T, kLink>& line, T* waiter, auto rank_of) {
  unsigned rank = rank_of(*waiter);
  if (rank == 0) [[likely]]
    return line.push_back(waiter);
  T* ahead = line.back();
  while (ahead && rank_of(*ahead) < rank) ahead = (ahead->*kLink).previous;
  line.insert_before(ahead ? line.after(ahead) : line.front(), waiter);
}
