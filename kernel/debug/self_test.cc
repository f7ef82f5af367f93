// Tests of what no program can reach directly. user/tests/kernel_threads.c runs them.
#include <abel/check.h>

#include "kernel/sched/kernel_thread.hh"
#include "kernel/sched/mutex.hh"
#include "kernel/sched/work.hh"
#include "kernel/syscall/syscall.hh"

namespace {

#define EXPECT(condition) \
  if (!(condition)) return __LINE__

void nap() {
  static_cast<void>(sleep_for_condition([] { return false; }, monotonic_now() + 100 * kMicrosecond,
                                        Interrupt::kNever));
}

// Some threads or items of work, each of which calls a function. It waits for them as it goes away,
// so they may use the variables that were declared before it.
class Helpers : Pinned {
 public:
  ~Helpers() { wait(); }
  void wait() const {
    while (running_.load() > 0) nap();
  }

  Result<> start_thread(auto& body, std::optional<unsigned> core = {}) {
    HelperThread* thread = TRY(or_no_memory(new HelperThread(job_for(body))));
    if (!thread->prepare("[self-test]", core)) {
      delete thread;
      return Error(ENOMEM);
    }
    running_++;
    wake(*thread);
    return {};
  }

  Result<> queue_work(auto& body) {
    HelperWork* work = TRY(or_no_memory(new HelperWork(job_for(body))));
    running_++;
    work->queue();
    return {};
  }

 private:
  struct Job {
    void (*call)(void*);
    void* body;
    std::atomic<int>& running;

    void run() const {
      call(body);
      running--;
    }
  };
  template <class Body>
  Job job_for(Body& body) {
    return {[](void* self) { (*static_cast<Body*>(self))(); }, &body, running_};
  }

  struct HelperThread final : KernelThread, SlabAllocated<HelperThread> {
    explicit HelperThread(Job job) : job(job) {}
    void run() override { job.run(); }
    Job job;
  };
  struct HelperWork final : Work, SlabAllocated<HelperWork> {
    explicit HelperWork(Job job) : job(job) {}
    void run() override {
      Job own = job;
      delete this;
      own.run();
    }
    Job job;
  };

  std::atomic<int> running_ = 0;
};

Result<long> threads_run_where_they_are_put() {
  for (unsigned core = 0; core < core_count(); core++) {
    bool strayed = false, is_kernels = false;
    auto look = [&] {
      for (int round = 0; round < 3; round++, nap()) strayed |= this_core() != core;
      is_kernels = !running_task();
    };
    Helpers helpers;
    TRY(helpers.start_thread(look, core));
    helpers.wait();
    EXPECT(is_kernels && !strayed);
  }
  return 0;
}

Result<long> mutex_excludes_sleeping_holders() {
  constexpr int kThreads = 6, kRounds = 200;
  Guarded<int, Mutex> total;
  auto add = [&] {
    for (int round = 0; round < kRounds; round++) {
      auto locked = total.lock();
      int before = *locked;
      round % 50 == 0 ? nap() : round % 2 ? yield() : relax();
      *locked = before + 1;
    }
  };
  Helpers helpers;
  for (unsigned index = 0; index < kThreads; index++)
    TRY(helpers.start_thread(add, index % core_count()));
  helpers.wait();
  EXPECT(*total.lock() == kThreads * kRounds);
  return 0;
}

// On one core, a thread is in the queue by the time that the next has its ticket.
Result<long> mutex_is_fair() {
  constexpr int kThreads = 4;
  Mutex mutex;
  std::atomic<int> tickets = 0, served = 0, out_of_turn = 0;
  auto take_turn = [&] {
    int ticket = tickets++;
    Holding holding(mutex);
    if (served++ != ticket) out_of_turn++;
  };
  Helpers helpers;
  {
    Holding holding(mutex);
    for (int index = 0; index < kThreads; index++) TRY(helpers.start_thread(take_turn, 0));
    while (tickets < kThreads) nap();
    EXPECT(served == 0);
  }
  helpers.wait();
  EXPECT(served == kThreads && out_of_turn == 0 && !mutex.held());
  return 0;
}

Result<long> work_runs_in_order_on_its_core() {
  unsigned home = this_core();
  int trail = 0;
  auto first = [&] { nap(), trail = trail * 10 + (this_core() == home ? 1 : 9); };
  auto second = [&] { trail = trail * 10 + 2; };
  Helpers helpers;
  TRY(helpers.queue_work(first));
  TRY(helpers.queue_work(second));
  EXPECT(trail == 0);
  flush_work();
  EXPECT(trail == 12);
  return 0;
}

Result<long> waiting_work_is_queued_once() {
  struct Counter final : Work {
    void run() override { runs++; }
    int runs = 0;
  } counter;
  for (int expected : {1, 2}) {
    counter.queue();
    counter.queue();
    flush_work();
    EXPECT(counter.runs == expected);
  }
  return 0;
}

Result<long> reclaim_waits_for_every_worker() {
  std::atomic<unsigned> queued = 0, finished = 0;
  Helpers* work = nullptr;
  auto dawdle = [&] {
    for (int round = 0; round < 50; round++) nap();
    finished++;
  };
  auto queue = [&] { queued += static_cast<bool>(work->queue_work(dawdle)); };
  Helpers items, threads;
  work = &items;
  for (unsigned core = 0; core < core_count(); core++) TRY(threads.start_thread(queue, core));
  threads.wait();
  reclaim_memory();
  EXPECT(finished == queued);
  return 0;
}

// Each worker reclaims while the others do, and then wants the mutex under which the caller does.
Result<long> reclaim_cannot_deadlock() {
  Mutex mutex;
  std::atomic<unsigned> queued = 0, reclaimed = 0;
  unsigned finished = 0;
  Helpers* work = nullptr;
  auto reclaim_and_lock = [&] {
    reclaim_memory();
    reclaimed++;
    Holding holding(mutex);
    finished++;
  };
  auto queue = [&] { queued += static_cast<bool>(work->queue_work(reclaim_and_lock)); };
  Helpers items, threads;
  work = &items;
  {
    Holding holding(mutex);
    for (unsigned core = 0; core < core_count(); core++) TRY(threads.start_thread(queue, core));
    threads.wait();
    while (reclaimed < queued) nap();
    reclaim_memory();
    EXPECT(finished == 0);
  }
  flush_work();
  EXPECT(finished == queued);
  return 0;
}

Result<long> blocker_gives_its_error() {
  for (int error : {0, EIO}) {
    Ref<Completion> load = TRY(make_ref<Completion>());
    auto finish = [&] { nap(), load->complete(error); };
    Helpers helpers;
    TRY(helpers.queue_work(finish));
    EXPECT(would_block(load).code == ERESTARTWAIT && is_blocked());
    EXPECT(await_blocker().error() == error);
    EXPECT(load->is_complete() && !is_blocked());
  }
  return 0;
}

struct Test {
  std::string_view name;
  Result<long> (*run)();
};
#define TEST(function) \
  Test { #function, function }

constexpr std::array kTests = {
    TEST(threads_run_where_they_are_put),
    TEST(mutex_excludes_sleeping_holders),
    TEST(mutex_is_fair),
    TEST(work_runs_in_order_on_its_core),
    TEST(waiting_work_is_queued_once),
    TEST(reclaim_waits_for_every_worker),
    TEST(reclaim_cannot_deadlock),
    TEST(blocker_gives_its_error),
};

Result<long> run_test(Task& task, UserString given) {
  if (!task.credentials().can(CAP_SYS_ADMIN)) return Error(EPERM);
  std::array<char, 64> name;
  const Test* test = std::ranges::find(kTests, TRY(given.read_string(name)), &Test::name);
  return test == kTests.end() ? Error(ENOENT) : test->run();
}

[[maybe_unused]] const bool registered = register_syscall(
    ABEL_SYS_self_test, enter_syscall<ABEL_SYS_self_test, run_test>, "self_test", "");

}  // namespace
