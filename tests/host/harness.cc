// Runs the test that the command line names, or lists them all.
#include "tests/host/harness.hh"

#include <cstdarg>
#include <cstdio>
#include <cstdlib>
#include <map>
#include <thread>
#include <vector>

namespace {

std::map<std::string_view, void (*)()>& tests() {
  static std::map<std::string_view, void (*)()> known;
  return known;
}

PerCore<std::mt19937_64> generator;

}  // namespace

void panic(const char* format, ...) {
  va_list arguments;
  va_start(arguments, format);
  std::fputs("panic: ", stderr);
  std::vfprintf(stderr, format, arguments);
  std::fputs("\n", stderr);
  va_end(arguments);
  std::abort();
}

void relax() { std::this_thread::yield(); }

bool add_test(const char* name, void (*body)()) { return tests().emplace(name, body).second; }

u64 random_below(u64 bound) { return (*generator)() % bound; }

void dawdle() {
  if (one_in(64)) relax();
}

void go_idle() {
  do {
    epoch::pass();
    relax();
  } while (!epoch::try_leave());
}

void settle() {
  go_idle();
  epoch::join();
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

void as_core(unsigned core, const std::function<void()>& body) {
  unsigned previous = std::exchange(host_core, core);
  body();
  host_core = previous;
}

int main(int argc, char** argv) {
  if (argc == 1) {
    for (auto [name, body] : tests()) std::puts(name.data());
    return 0;
  }
  if (!tests().contains(argv[1])) panic("there is no test called %s", argv[1]);
  u64 seed = argc > 2 ? std::strtoull(argv[2], nullptr, 0) : 0;
  running_cores = kCores;
  for (unsigned core = 0; core < kCores; core++) generator.on(core).seed(seed * kCores + core);

  epoch::join();
  tests()[argv[1]]();
  go_idle();
  CHECK(live_allocations() == 0);
}
