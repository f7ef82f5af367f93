/* Races on several cores between faults, mappings, forks, exits, signals and wake-ups. */
#include <spawn.h>
#include <sys/epoll.h>

#include "tests/test.h"

enum { THREADS = 4, ROUNDS = 500, FORKS = 30, PAGES = 256 };

static char* memory;
static atomic_int finished;

static void map_privately(int index) {
  unsigned seed = test_seed + index;
  for (int round = 0; round < ROUNDS; round++) {
    long size = (1 + rand_r(&seed) % 4) * PAGE;
    char* own = map_private(size);
    EXPECT_EQ(peek(own + size - 1), 0);
    poke(own, (char)(index + 1));
    own = OK(mremap(own, size, 2 * size, MREMAP_MAYMOVE));
    OK(mprotect(own, size, PROT_READ));
    EXPECT_EQ(peek(own), index + 1);
    OK(munmap(own, 2 * size));
  }
}

TEST(mappings_never_overlap) { run_threads(THREADS, map_privately); }

static void touch_every_page(int index) {
  for (int page = 0; page < PAGES; page++) {
    EXPECT_EQ(peek(memory + page * PAGE + index), 0);
    poke(memory + page * PAGE + index, 1);
  }
}

TEST(racing_faults_agree_on_one_page) {
  for (int round = 0; round < 10; round++) {
    memory = round % 2 ? map_private(PAGES * PAGE) : map_shared(PAGES * PAGE);
    run_threads(THREADS, touch_every_page);
    for (int page = 0; page < PAGES; page++) EXPECT_FILLED(memory + page * PAGE, THREADS, 1);
  }
}

static void remap_or_touch(int index) {
  unsigned seed = test_seed + index;
  int zero = OK(open("/dev/zero", O_RDONLY));
  for (int round = 0; round < ROUNDS; round++) {
    char* start = memory + rand_r(&seed) % 4 * PAGE;
    switch (rand_r(&seed) % 5) {
      case 0: map_at(start, 2 * PAGE, READ_WRITE); break;
      case 1: OK(mprotect(start, 2 * PAGE, round % 2 ? PROT_READ : READ_WRITE)); break;
      case 2: OK(madvise(start, 2 * PAGE, MADV_DONTNEED)); break;
      case 3: MAY_FAIL(read(zero, start, 2 * PAGE), EFAULT); break;
      case 4: write_fault(start); break;
    }
    EXPECT_EQ(peek(start + rand_r(&seed) % PAGE), 0);
  }
}

TEST(changes_leave_no_gap) {
  memory = map_private(5 * PAGE);
  run_threads(THREADS, remap_or_touch);
}

/* Each thread but the first counts in two pages, always raising the lower one first. */
static void fork_or_count(int index) {
  volatile long* lower = (long*)memory + index;
  volatile long* upper = (long*)(memory + PAGES * PAGE) + index;
  if (index == 0) {
    for (int round = 0; round < FORKS; round++) {
      IN_CHILD {
        long seen = lower[1];
        sleep_for(MILLISECOND);
        EXPECT_EQ(lower[1], seen);
        EXPECT_LE(labs(seen - upper[1]), 1);
      }
    }
    finished = true;
  }
  for (long count = 0; !finished; count++) {
    EXPECT_EQ((*lower)++, count);
    EXPECT_EQ((*upper)++, count);
  }
}

TEST(fork_takes_a_snapshot_and_loses_no_write) {
  memory = map_private((PAGES + 1) * PAGE);
  run_threads(2, fork_or_count);
}

static void start_programs(int index) {
  char* status = FORMAT("%d", index);
  for (int round = 0; round < FORKS; round++) {
    CHILD(forked) { execute(COMMAND("exit", status)); }
    pid_t spawned;
    RETURNS(posix_spawn(&spawned, own_program, NULL, NULL, COMMAND("exit", status), environ), 0);
    EXPECT_EXIT(spawned, index);
    EXPECT_EXIT(forked, index);
  }
}

TEST(each_thread_reaps_its_own) {
  run_threads(THREADS, start_programs);
  FAILS(wait(NULL), ECHILD);
}

static void* do_nothing(void* unused) { return unused; }

static void keep_busy(int index) {
  for (;;) {
    join_thread(start_thread(do_nothing, NULL));
    OK(munmap(memset(map_private(PAGE), 1, PAGE), PAGE));
    make_file(FORMAT("%d", index), "text");
  }
}

TEST(kill_at_any_moment) {
  unsigned seed = test_seed;
  for (int round = 0; round < FORKS; round++) {
    CHILD(victim) { run_threads(2, keep_busy); }
    sleep_for(rand_r(&seed) % (10 * MILLISECOND));
    if (round % 2) OK(kill(victim, SIGSTOP));
    if (round % 4 == 1) OK(kill(victim, SIGCONT));
    kill_and_reap(victim);
  }
}

static void exit_or_execute(int index) {
  if (index % 2) execute(COMMAND("exit", "3"));
  _exit(3);
}

TEST(threads_race_to_exit_and_execute) {
  for (int round = 0; round < FORKS; round++) {
    CHILD(child) { run_threads(THREADS, exit_or_execute); }
    EXPECT_EXIT(child, 3);
  }
}

TEST(whole_families_exit_at_once) {
  struct ends alive = make_pipe(0);
  for (int round = 0; round < FORKS / 3; round++) {
    IN_CHILD {
      for (int generation = 0; generation < 3; generation++) OK(fork());
    }
  }
  OK(close(alive.writer));
  EXPECT_TEXT(take(alive.reader, 1), "");
}

static void queue_signals(int index) {
  (void)index;
  for (int round = 0; round < ROUNDS; round++) {
    while (!MAY_FAIL(sigqueue(getpid(), SIGRTMIN, (union sigval){0}), EAGAIN)) continue;
  }
}

TEST(queued_signals_arrive_once) {
  count_signal(SIGRTMIN, SA_RESTART);
  run_threads(THREADS, queue_signals);
  await_count(&deliveries[SIGRTMIN], THREADS * ROUNDS);
  EXPECT_EQ(deliveries[SIGRTMIN], THREADS * ROUNDS);
}

static void wait_for_turns(int index) {
  static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
  static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
  for (int round = 0; round < ROUNDS; round++) {
    RETURNS(pthread_mutex_lock(&mutex), 0);
    while (finished % THREADS != index) RETURNS(pthread_cond_wait(&changed, &mutex), 0);
    EXPECT_EQ(finished++, round * THREADS + index);
    RETURNS(pthread_cond_broadcast(&changed), 0);
    RETURNS(pthread_mutex_unlock(&mutex), 0);
  }
}

TEST(futexes_lose_no_wake_up) { run_threads(THREADS, wait_for_turns); }

static struct ends ring[THREADS];

static void pass_token(int index) {
  int epoll = OK(epoll_create1(0));
  struct epoll_event event = {.events = EPOLLIN | EPOLLET};
  struct pollfd request = {.fd = ring[index].reader, .events = POLLIN};
  OK(epoll_ctl(epoll, EPOLL_CTL_ADD, request.fd, &event));
  for (int round = 0; round < ROUNDS; round++) {
    if (round % 3 == 0) EXPECT_EQ(poll(&request, 1, -1), 1);
    if (round % 3 == 1) EXPECT_EQ(epoll_wait(epoll, &event, 1, -1), 1);
    EXPECT_TEXT(take(request.fd, 10), "token");
    PUT(ring[(index + 1) % THREADS].writer, "token");
  }
}

TEST(pipes_and_sockets_lose_no_wake_up) {
  ring[0] = make_pipe(0);
  ring[1] = make_socket_pair(SOCK_STREAM);
  ring[2] = make_socket_pair(SOCK_DGRAM);
  ring[3] = make_socket_pair(SOCK_SEQPACKET);
  PUT(ring[0].writer, "token");
  run_threads(THREADS, pass_token);
}
