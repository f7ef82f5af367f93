/* userfaultfd, for the missing pages of anonymous memory. */
#include "lib/userfault.h"

#include "tests/runner/network.h"
#include "tests/test.h"

enum { PAGES = 32, SIZE = PAGES * PAGE };
static int faults;
static char* memory;

static int open_userfault(int flags, unsigned long features) {
  const int fd = (int)OK(syscall(SYS_userfaultfd, flags));
  OK(agree_on_features(fd, features));
  return fd;
}

static void begin(long size, int flags, unsigned long features) {
  faults = open_userfault(flags, features);
  memory = map_private(size);
  OK(watch_missing(faults, memory, size));
}

static struct uffd_msg next_fault(void) {
  struct uffd_msg message;
  EXPECT_EQ(read(faults, &message, sizeof message), sizeof message);
  EXPECT_EQ(message.event, UFFD_EVENT_PAGEFAULT);
  return message;
}

static char* page_of(struct uffd_msg message) { return (char*)message.arg.pagefault.address; }

static atomic_int toucher;
static void* read_byte(void* address) {
  toucher = gettid();
  return (void*)(long)peek(address);
}
static void* write_byte(void* address) { return poke(address, 'w'), NULL; }

TEST(reports_and_supplies) {
  begin(SIZE, 0, UFFD_FEATURE_THREAD_ID);
  pthread_t thread = start_thread(read_byte, memory + PAGE + 5);
  struct uffd_msg message = next_fault();
  EXPECT_EQ(page_of(message), memory + PAGE);
  EXPECT_EQ(message.arg.pagefault.flags, 0);
  EXPECT_EQ(message.arg.pagefault.feat.ptid, toucher);
  OK(supply(faults, memory + PAGE, repeated('c', PAGE), PAGE, 0));
  EXPECT_EQ(join_thread(thread), 'c');

  thread = start_thread(write_byte, memory + 2 * PAGE);
  EXPECT_EQ(next_fault().arg.pagefault.flags, UFFD_PAGEFAULT_FLAG_WRITE);
  OK(supply_zeros(faults, memory + 2 * PAGE, 3 * PAGE));
  join_thread(thread);
  EXPECT_EQ(memory[2 * PAGE], 'w');
  EXPECT_FILLED(memory + 2 * PAGE + 1, 3 * PAGE - 1, 0);
}

TEST(can_wake_later) {
  begin(SIZE, O_NONBLOCK, 0);
  EXPECT_EQ(ready_events(faults), 0);
  FAILS(read(faults, &(struct uffd_msg){0}, sizeof(struct uffd_msg)), EAGAIN);
  pthread_t thread = start_thread(read_byte, memory);
  EXPECT_EQ(poll(&(struct pollfd){faults, POLLIN, 0}, 1, -1), 1);
  next_fault();
  await_state(toucher, 'S');
  OK(supply(faults, memory, repeated('c', PAGE), PAGE, UFFDIO_COPY_MODE_DONTWAKE));
  sleep_for(10 * MILLISECOND);
  RETURNS(pthread_tryjoin_np(thread, NULL), EBUSY);
  OK(ioctl(faults, (int)UFFDIO_WAKE, &BYTES(memory, PAGE)));
  EXPECT_EQ(join_thread(thread), 'c');
}

TEST(unregistering_and_closing_give_zeros) {
  begin(SIZE, 0, 0);
  for (int closes = 0; closes < 2; closes++) {
    pthread_t thread = start_thread(read_byte, memory + closes * PAGE);
    next_fault();
    OK(closes ? close(faults) : unwatch(faults, memory, PAGE));
    EXPECT_EQ(join_thread(thread), 0);
  }
}

/* With this feature a missing page shows at once, and no second thread is needed. */
static bool is_missing(char* address) { return read_fault(address) == SIGBUS; }

TEST(neighbours_stay_missing) {
  faults = open_userfault(0, UFFD_FEATURE_SIGBUS);
  memory = map_private(4 * MIB);
  OK(madvise(memory, 4 * MIB, MADV_NOHUGEPAGE));
  OK(watch_missing(faults, memory + 8 * PAGE, 4 * MIB - 8 * PAGE));
  OK(madvise(memory, 4 * MIB, MADV_HUGEPAGE));
  EXPECT_FILLED(memory, 8 * PAGE, 0);
  memset(memory, 'x', 8 * PAGE);
  OK(supply_zeros(faults, memory + 10 * PAGE, 8 * PAGE));
  memset(memory + 10 * PAGE, 'x', 8 * PAGE);
  for (long page = 0; page < 80; page++)
    EXPECT_EQ(is_missing(memory + page * PAGE), page == 8 || page == 9 || page >= 18);
  OK(madvise(memory + 10 * PAGE, PAGE, MADV_DONTNEED));
  EXPECT(is_missing(memory + 10 * PAGE));
}

TEST(does_not_follow_the_memory) {
  begin(SIZE, 0, UFFD_FEATURE_SIGBUS);
  IN_CHILD { EXPECT_FILLED(memory, SIZE, 0); }
  map_at(memory, PAGE, READ_WRITE);
  EXPECT(!is_missing(memory));
  char* moved =
      OK(mremap(memory + PAGE, PAGE, PAGE, MREMAP_MAYMOVE | MREMAP_FIXED, free_range(PAGE)));
  EXPECT(!is_missing(moved));
  EXPECT(is_missing(memory + 2 * PAGE));
}

TEST(later_descriptors_start_afresh) {
  begin(SIZE, 0, UFFD_FEATURE_SIGBUS);
  char* other = map_private(PAGE);
  for (int round = 0; round < 140; round++) {
    OK(close(faults));
    faults = open_userfault(0, UFFD_FEATURE_SIGBUS);
    OK(watch_missing(faults, other, PAGE));
    OK(madvise(memory, PAGE, MADV_DONTNEED));
    EXPECT(!is_missing(memory) && is_missing(other));
  }
}

static void* serve_with_letters(__attribute__((unused)) void* unused) {
  for (char source[PAGE];;) {
    char* page = page_of(next_fault());
    memset(source, 'a' + (int)((page - memory) / PAGE % 26), PAGE);
    MAY_FAIL(supply(faults, page, source, PAGE, 0), EEXIST);
  }
  return NULL;
}

TEST(serves_system_calls) {
  begin(SIZE, 0, 0);
  start_thread(serve_with_letters, NULL);
  struct ends pipe = make_pipe(0);
  EXPECT_EQ(write(pipe.writer, memory + PAGE - 1, 2), 2);
  EXPECT_EQ(read(pipe.reader, memory + 3 * PAGE - 1, 2), 2);
  EXPECT(memcmp(memory + 3 * PAGE - 2, "cabd", 4) == 0);
}

static void read_every_page(__attribute__((unused)) int index) {
  for (long page = 0; page < PAGES; page++) EXPECT_EQ(peek(memory + page * PAGE), 'a' + page % 26);
}

TEST(serves_many_threads) {
  begin(SIZE, 0, 0);
  start_thread(serve_with_letters, NULL);
  for (int round = 0; round < 10; round++) {
    run_threads(4, read_every_page);
    OK(madvise(memory, SIZE, MADV_DONTNEED));
  }
}

TEST(serves_another_process) {
  struct ends channel = make_socket_pair(SOCK_STREAM);
  memory = map_private(SIZE);
  CHILD(child) {
    faults = open_userfault(0, 0);
    OK(watch_missing(faults, memory, SIZE));
    OK(send_descriptor(channel.writer, faults));
    EXPECT_EQ(peek(memory), 'p');
    peek(memory + PAGE);
  }
  faults = receive_descriptor(channel.reader);
  OK(supply(faults, page_of(next_fault()), repeated('p', PAGE), PAGE, 0));
  EXPECT_EQ(page_of(next_fault()), memory + PAGE);
  kill_and_reap(child);
  while (MAY_FAIL(supply_zeros(faults, memory, PAGE), ESRCH, EEXIST) || errno != ESRCH)
    sched_yield();
}

static void supply_in_handler(__attribute__((unused)) int signal) {
  supply_zeros(faults, memory, PAGE);
}

TEST(a_signal_interrupts_the_wait) {
  begin(SIZE, 0, 0);
  set_handler(SIGUSR1, supply_in_handler, 0);
  pthread_t thread = start_thread(read_byte, memory);
  next_fault();
  RETURNS(pthread_kill(thread, SIGUSR1), 0);
  EXPECT_EQ(join_thread(thread), 0);
}

TEST(others_get_only_user_mode) {
  IN_CHILD {
    become(USER);
    FAILS(syscall(SYS_userfaultfd, 0), EPERM);
    begin(SIZE, UFFD_USER_MODE_ONLY, 0);
    FAILS(write(make_pipe(0).writer, memory, 1), EFAULT);
  }
}

TEST(errors) {
  FAILS(syscall(SYS_userfaultfd, O_APPEND), EINVAL);
  const int fresh = (int)OK(syscall(SYS_userfaultfd, 0));
  begin(SIZE, 0, 0);
  FAILS(watch_missing(fresh, memory, SIZE), EINVAL);
  FAILS(agree_on_features(fresh, 1UL << 50), EINVAL);
  FAILS(agree_on_features(faults, 0), EINVAL);
  FAILS(watch_missing(open_userfault(0, 0), memory, PAGE), EBUSY);
  FAILS(watch_missing(faults, memory + 1, PAGE), EINVAL);
  FAILS(watch_missing(faults, free_range(PAGE), PAGE), EINVAL);
  FAILS(read(faults, &(char){0}, 1), EINVAL);
  FAILS(supply(faults, memory, free_range(PAGE), PAGE, 0), EFAULT);
  FAILS(supply_zeros(faults, map_private(PAGE), PAGE), ENOENT);

  OK(supply_zeros(faults, memory + PAGE, PAGE));
  FAILS(supply_zeros(faults, memory + PAGE, PAGE), EEXIST);
  struct uffdio_zeropage request = {BYTES(memory, 3 * PAGE), 0, 0};
  FAILS(ioctl(faults, (int)UFFDIO_ZEROPAGE, &request), EAGAIN);
  EXPECT_EQ(request.zeropage, PAGE);
}
