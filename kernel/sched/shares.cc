#include "kernel/sched/shares.hh"

#include <linux/sched.h>

namespace {

constexpr int kLeastNice = -20, kNiceLevels = 40;

// As on Linux, each step of niceness is a factor of 5/4.
constexpr auto kWeights = [] {
  std::array<unsigned, kNiceLevels> weights{};
  weights[-kLeastNice] = kUsualWeight;
  for (int level = -kLeastNice; level > 0; level--) weights[level - 1] = weights[level] * 5 / 4;
  for (int level = -kLeastNice + 1; level < kNiceLevels; level++)
    weights[level] = (weights[level - 1] * 4 + 2) / 5;
  return weights;
}();

}  // namespace

// A real-time thread's weight only tells other threads to look for another core.
unsigned weight_of(int policy, int nice) {
  if (policy == SCHED_FIFO || policy == SCHED_RR) return kWeights.front();
  return policy == SCHED_IDLE ? kIdleWeight : kWeights[nice - kLeastNice];
}
