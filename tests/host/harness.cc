// Runs the test that the command line names, or lists them all.
#include "tests/host/harness.hh"

#include <cstdarg>
#include <cstdio>
#include <cstdlib>
#include <map>

namespace {

std::map<std::string_view, void (*)()>& tests() {
  static std::map<std::string_view, void (*)()> known;
  return known;
}

PerCore<std::mt19937_64> generator;

}  // namespace

void (*before_panic)(const char* format) = nullptr;

void panic(const char* format, ...) {
  if (before_panic) before_panic(format);
  va_list arguments;
  va_start(arguments, format);
  std::fputs("panic: ", stderr);
  std::vfprintf(stderr, format, arguments);
  std::fputs("\n", stderr);
  va_end(arguments);
  std::abort();
}

std::optional<u64> test_number;

bool add_test(const char* name, void (*body)()) { return tests().emplace(name, body).second; }

u64 random_below(u64 bound) { return (*generator)() % bound; }

void seed_random(u64 seed) {
  for (unsigned core = 0; core < kCores; core++) generator.on(core).seed(seed * kCores + core);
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

void as_core(unsigned core, const std::function<void()>& body) {
  unsigned previous = std::exchange(host_core, core);
  body();
  host_core = previous;
}

int main(int argc, char** argv) {
  if (argc == 1) {
    for (auto [name, body] : tests())
      std::printf("%.*s\n", static_cast<int>(name.size()), name.data());
    return 0;
  }
  if (!tests().contains(argv[1])) panic("there is no test called %s", argv[1]);
  if (argc > 2) test_number = std::strtoull(argv[2], nullptr, 0);
  running_cores = kCores;
  seed_random(test_number.value_or(0));

  epoch::join();
  tests()[argv[1]]();
  go_idle();
  CHECK(live_allocations() == 0);
}
