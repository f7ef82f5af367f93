// Cores as threads of the host, and memory from its heap, where the sanitizers watch it.
#include <cstdlib>
#include <thread>
#include <vector>

#include "tests/host/harness.hh"

static PerCore<std::atomic<u64>> spins;

u64 spins_of(unsigned core) { return spins.on(core).load(relaxed); }

void relax() {
  spins->fetch_add(1, relaxed);
  std::this_thread::yield();
}

void dawdle() {
  if (one_in(64)) relax();
}

void on_every_core(const std::function<void()>& body) {
  std::vector<std::jthread> others;
  for (unsigned core = 1; core < kCores; core++) {
    others.emplace_back([&body, core] {
      host_core = core;
      epoch::join();
      body();
      go_idle();
    });
  }
  body();
  go_idle();
  others.clear();
  epoch::join();
}

void* take_memory(size_t size, size_t alignment) {
  dawdle();
  void* memory = nullptr;
  CHECK(posix_memalign(&memory, alignment, size) == 0);
  return memory;
}

void give_memory(void* memory) { std::free(memory); }
