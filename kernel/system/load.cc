#include "kernel/system/load.hh"

#include "kernel/task/task.hh"
#include "kernel/time/timer.hh"

namespace {

class LoadSampler final : public Timer {
 public:
  static constexpr Nanoseconds kPeriod = 5 * kSecond;
  std::array<std::atomic<u64>, 3> averages{};

 private:
  Nanoseconds fire(Nanoseconds now) override {
    // What is left of each average after a period: exp(-5 s / its span).
    constexpr std::array<u64, 3> kDecay = {60296, 64453, 65173};
    constexpr u64 kOne = u64{1} << kLoadShift;
    u64 sample = count_runnable_tasks() * kOne;
    for (size_t i = 0; i < averages.size(); i++) {
      averages[i] = (averages[i] * kDecay[i] + sample * (kOne - kDecay[i])) >> kLoadShift;
    }
    return now + kPeriod;
  }
};

constinit LoadSampler sampler;

}  // namespace

void start_load_average() { sampler.start(monotonic_now() + LoadSampler::kPeriod); }

std::array<u64, 3> load_averages() {
  return {sampler.averages[0], sampler.averages[1], sampler.averages[2]};
}

unsigned count_runnable_tasks() {
  unsigned count = 0;
  for (unsigned core = 0; core < core_count(); core++) count += core_times(core).runnable;
  return count;
}

unsigned count_tasks() { return live_tasks.total(); }
