// A counter that can only be overwritten comes into step, however many cycles each write loses.
#include "kernel/time/timestamp_correction.hh"
#include "tests/host/harness.hh"

TEST(slow_writes_of_the_counter) {
  constexpr i64 kJitter = 20, kTolerance = 2 * kJitter;
  for (i64 lost : {0, 100, 5000}) {
    for (i64 behind : {-1'000'000'000, -300, 300, 1'000'000'000}) {
      TimestampCorrection correction;
      for (int round = 0; round < 4 && std::abs(behind) > kTolerance; round++)
        behind += lost + static_cast<i64>(random_below(kJitter)) - correction.step_for(behind);
      CHECK(std::abs(behind) <= kTolerance);
    }
  }
}
