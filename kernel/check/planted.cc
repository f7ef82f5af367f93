// Mistakes made on purpose, so that tests can watch each checker catch one.

#include "kernel/check/checkers.hh"
#include "kernel/lib/string.hh"
#include "kernel/mem/page.hh"
#include "kernel/syscall/syscall.hh"

namespace checker {
namespace {

struct Specimen final : Retirable, SlabAllocated<Specimen> {
  ~Specimen() override = default;
  volatile int value = 0;
};

// Hides a value from the compiler, which would otherwise refuse the mistake.
template <class T>
T hidden(T value) {
  asm volatile("" : "+r"(value) : : "memory");
  return value;
}

Result<Specimen*> specimen() { return or_no_memory(new Specimen); }

template <int kPlace>
[[gnu::noipa]] void under(SpinLock& lock, auto action) {
  Holding holding(lock);
  action();
}

SpinLock first_lock, second_lock, third_lock;

struct Mistake {
  std::string_view name;
  Result<long> (*commit)(UserOut<u64> out);
};

#define MISTAKE(name, ...) \
  Mistake { name, []([[maybe_unused]] UserOut<u64> out) -> Result<long> __VA_ARGS__ }

constexpr std::array kMistakes = {
    MISTAKE("use-after-free",
            {
              Specimen* object = TRY(specimen());
              delete hidden(object);
              return TRY(specimen())->value + object->value;
            }),
    MISTAKE("use-after-grace",
            {
              Specimen* object = TRY(specimen());
              object->retire();
              TRY(out.store(object->value));  // which is allowed
              await_grace_period();
              await_grace_period();
              return object->value;
            }),
    MISTAKE("use-of-free-page",
            {
              Page* page = TRY(or_no_memory(allocate_page(Use::kKernel)));
              free_page(page);
              return zero_or_error(out.write(page->data<u64>(), 1));
            }),
    MISTAKE("double-free",
            {
              void* bytes = TRY(or_no_memory(allocate_bytes(8)));
              free_object(bytes);
              free_object(bytes);
              return 0;
            }),
    MISTAKE("heap-overflow",
            {
              static_cast<volatile u8*>(TRY(or_no_memory(allocate_bytes(64))))[64] = 0;
              return 0;
            }),
    MISTAKE("stack-overflow",
            {
              std::array<u8, 16> bytes;
              zero_bytes(hidden(bytes.data()), hidden(sizeof bytes + 16));
              return 0;
            }),
    MISTAKE("index", { return std::array<u8, 4>()[hidden(4)]; }),
    MISTAKE("signed-overflow", { return hidden(__INT_MAX__) + 1; }),
    MISTAKE("stale-heap",
            {
              auto words = TRY(HeapArray<u64>::create(2));
              return zero_or_error(out.write(words.data(), 2));
            }),
    MISTAKE("stale-stack",
            {
              std::array<u64, 2> words;
              words[0] = 0;
              return zero_or_error(out.write(words.data(), 2));
            }),
    MISTAKE("lock-order",
            {
              under<0>(first_lock, [] { under<1>(second_lock, [] {}); });
              under<2>(second_lock, [] { under<3>(third_lock, [] {}); });
              under<4>(third_lock, [] { under<5>(first_lock, [] {}); });
              return 0;
            }),
    MISTAKE("copy-under-fault-lock",
            {
              current_task().space().inspect(
                  kStackPages, [](Range, const Mapping&, bool) { under<6>(first_lock, [] {}); });
              Holding holding(first_lock);
              return zero_or_error(out.store(0));
            }),
    MISTAKE("sleep-with-lock",
            {
              under<7>(first_lock, yield);
              return 0;
            }),
    MISTAKE("sleep-with-borrow",
            {
              Borrowed<Specimen> object = TRY(specimen());
              yield();
              return object->value;
            }),
    MISTAKE("leak", { return TRY(specimen())->value; }),
    // Only a counted run sees this one.
    MISTAKE("long-stretch",
            {
              for (int turn = 0; turn < 300'000; turn++) turn = hidden(turn);
              yield_point();
              return 0;
            }),
    // For fault injection: these two are right unless an allocation fails.
    MISTAKE("leak-on-failure",
            {
              Specimen* first = TRY(specimen());
              delete TRY(specimen());
              delete first;
              return 0;
            }),
    MISTAKE("half-done",
            {
              current_task().fs().exchange_umask(current_task().fs().umask() ^ 1);
              delete TRY(specimen());
              return 0;
            }),
};

}  // namespace

Result<long> commit_mistake(std::string_view name, u64 user_address) {
  const Mistake* mistake = std::ranges::find(kMistakes, name, &Mistake::name);
  if (mistake == kMistakes.end()) return Error(ENOENT);
  return mistake->commit(UserOut<u64>(user_address));
}

}  // namespace checker
