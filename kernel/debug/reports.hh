// The files of /proc/abel. Each has a report, and takes the commands `start` and `stop`.
#pragma once

#include "kernel/lib/format.hh"
#include "kernel/lib/result.hh"

// The caller keeps calls to start and stop functions apart.
namespace counters {
Result<> start();
void stop();
Result<> print(TextSink& text);
}  // namespace counters

namespace waits {
Result<> start();
void stop();
Result<> print(TextSink& text);
}  // namespace waits

namespace profiler {
// A prime, so that it keeps in step with no periodic work.
inline constexpr unsigned kDefaultHertz = 997, kLowestHertz = 20, kHighestHertz = 10'000;
Result<> start(unsigned hertz);
void stop();
Result<> print(TextSink& text);
}  // namespace profiler
