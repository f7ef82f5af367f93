// How long something has run, which its own core keeps and any core may read.
#pragma once

#include "kernel/time/clock.hh"

class RunClock {
 public:
  void start(Nanoseconds now) { word_.store(word_.load(relaxed) - now - 1, relaxed); }
  void stop(Nanoseconds now) { word_.store(word_.load(relaxed) + now + 1, relaxed); }
  void follow(const RunClock& other) { word_.store(other.word_.load(relaxed), relaxed); }

  // Acquire: the two loads keep the reading of the time between them. They pair with no release.
  Nanoseconds read() const {
    for (;;) {
      Nanoseconds word = word_.load(acquire);
      if (word >= 0) return word;
      Nanoseconds time = word + monotonic_now() + 1;
      if (word_.load(acquire) == word) return std::max<Nanoseconds>(time, 0);
    }
  }

 private:
  // While it is stopped, the time so far. While it runs, that less the moment of starting and less
  // one, which is negative. So one load tells another core both.
  std::atomic<Nanoseconds> word_ = 0;
};

// What the threads of one process have had of one core.
struct alignas(kCacheLine) TimesOnCore {
  RunClock run_clock;
  Nanoseconds user_time = 0, system_time = 0;  // as the ticks sampled them
};
