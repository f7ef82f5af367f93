#include "fuzz/interpret.h"

#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <setjmp.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "fuzz/failures.h"
#include "fuzz/layout.h"
#include "fuzz/parse.h"
#include "lib/cpus.h"
#include "lib/must.h"

enum {
  RACE_ROUNDS = 12,
  UNSET = 0x7fff0000, /* neither a descriptor nor a process, nor -1, which means all processes */
  /* A call that blocks is interrupted by a signal that the grammar never blocks or sends. */
  TICK_SIGNAL = 60,
  TICK_NANOSECONDS = 2000000,
  /* Long enough that only a call that would block for ever meets it. */
  PATIENT_TICK_NANOSECONDS = 100000000,
};

static const struct program* program;
static bool injecting; /* only while one thread runs */
static _Thread_local sigjmp_buf* recovery;

void prepare_buffers(void) {
  for (int index = 0; index < BUFFER_COUNT; index++) {
    MUST((long)mmap((void*)BUFFER(index), BUFFER_SIZE, PROT_READ | PROT_WRITE,
                    MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0));
  }
  for (long offset = 0; offset < BUFFER_SIZE; offset++)
    ((char*)DATA)[offset] = (char)(offset % 251);
  memset((char*)NAME, 'n', NAME_END - NAME);
}

static void on_signal(int signal) {
  if (signal != SIGSEGV && signal != SIGBUS) return;
  if (!recovery) _exit(EXIT_FAILURE); /* the program has unmapped its own interpreter */
  siglongjmp(*recovery, signal);
}

static void catch_signals(void) {
  static const int caught[] = {SIGSEGV, SIGBUS,  SIGPIPE,   SIGALRM, SIGUSR1, SIGUSR2,    SIGIO,
                               SIGXFSZ, SIGPROF, SIGVTALRM, SIGHUP,  40,      TICK_SIGNAL};
  const struct sigaction action = {.sa_handler = on_signal, .sa_flags = SA_NODEFER};
  for (size_t index = 0; index < sizeof caught / sizeof *caught; index++) {
    MUST(sigaction(caught[index], &action, NULL));
  }
}

static int start_ticking(void) {
  const struct timespec period = {
      0, program->mode == COMPARING ? PATIENT_TICK_NANOSECONDS : TICK_NANOSECONDS};
  struct sigevent event = {.sigev_notify = SIGEV_THREAD_ID, .sigev_signo = TICK_SIGNAL};
  event.sigev_notify_thread_id = (pid_t)syscall(SYS_gettid);
  int timer = -1;
  syscall(SYS_timer_create, CLOCK_MONOTONIC, &event, &timer);
  syscall(SYS_timer_settime, timer, 0, &(struct itimerspec){period, period}, NULL);
  return timer;
}

static long access_memory(const struct call* call) {
  volatile unsigned char* address = (unsigned char*)call->arguments[0];
  sigjmp_buf here;
  recovery = &here;
  long result = -sigsetjmp(here, false);
  if (result == 0 && call->number == SYS_load) result = *address;
  if (result == 0 && call->number == SYS_store) *address = call->arguments[1];
  recovery = NULL;
  return result;
}

static const struct call* mangling;

static void mangle_frame(int signal, siginfo_t* details, void* context) {
  enum { VECTOR_STATE = 1000 };
  (void)signal, (void)details;
  long offset = mangling->arguments[0];
  char* vectors = (char*)((ucontext_t*)context)->uc_mcontext.fpregs;
  char* place = offset < VECTOR_STATE ? (char*)context + offset : vectors + offset - VECTOR_STATE;
  memcpy(place, &mangling->arguments[1], sizeof(long));
}

static void raise_exception(long kind) {
  const unsigned unmasked = 0;
  switch (kind) {
    case 0: __asm__ volatile("xor %%ecx, %%ecx; div %%ecx" ::: "eax", "ecx", "edx"); break;
    case 1: __asm__ volatile("int3"); break;
    case 2: __asm__ volatile("hlt"); break;
    case 3: __asm__ volatile("pushf; orl $0x40100, (%rsp); popf; nop"); break; /* step, and align */
    case 5: __asm__ volatile("fldcw %0; fldz; fdiv %%st; fwait" ::"m"(unmasked)); break;
    default: __asm__ volatile("ud2");
  }
}

static long misbehave(const struct call* call) {
  pid_t child = fork();
  if (child != 0) return child < 0 ? -errno : waitpid(child, NULL, 0);
  if (call->number == SYS_trap) raise_exception(call->arguments[0]);
  mangling = call;
  sigaction(SIGUSR2, &(struct sigaction){.sa_sigaction = mangle_frame, .sa_flags = SA_SIGINFO},
            NULL);
  raise(SIGUSR2);
  _exit(EXIT_SUCCESS);
}

long make_call(const struct call* call) {
  const long* a = call->arguments;
  program->record->calls++;
  long result = syscall(call->number, a[0], a[1], a[2], a[3], a[4], a[5]);
  if (result == -1) return -errno;
  bool cloned = call->number == SYS_clone || call->number == SYS_clone3 || call->number == SYS_fork;
  if (cloned && result == 0) _exit(EXIT_SUCCESS);
  return result;
}

/* Abel's pipes have no inode, so they take neither locks nor changes of owner, mode or time. */
static bool differs_by_design(const struct call* call) {
  long command = call->number == SYS_fcntl ? call->arguments[1] : -1;
  bool needs_inode = command == F_SETLK || command == F_OFD_SETLK || call->number == SYS_flock ||
                     call->number == SYS_fchmod || call->number == SYS_fchown ||
                     call->number == SYS_fchownat || call->number == SYS_utimensat;
  struct stat file, root;
  return needs_inode && fstat((int)call->arguments[0], &file) == 0 && stat("/", &root) == 0 &&
         file.st_dev != root.st_dev;
}

static long perform(const struct call* call) {
  if (call->number <= SYS_trap) return misbehave(call);
  if (call->number < 0) return access_memory(call);
  if (program->mode == COMPARING && differs_by_design(call)) return 0;
  long result = injecting ? call_with_failures(call, program->record) : make_call(call);
  if (result < 0) return result;
  if (call->target_count == 1) *call->targets[0] = (int)result;
  for (int index = 0; call->target_count == 2 && index < 2; index++) {
    *call->targets[index] = ((int*)PAIR)[index];
  }
  return result;
}

/* Runs calls that have semicolons between them, and gives the result of the last. */
static long run_calls(const char* text, int thread) {
  struct parser parser = {.next = text};
  long result;
  do {
    parser.scratch = (char*)SCRATCH(thread);
    struct call call = parse_call(&parser);
    result = perform(&call);
  } while (accept_word(&parser, ";"));
  return result;
}

static struct race {
  const char* sides[MAX_THREADS];
  atomic_int absent;
} race;

static void run_side(int side) {
  race.absent--;
  while (race.absent > 0) sched_yield();
  for (int round = 0; round < RACE_ROUNDS; round++) run_calls(race.sides[side], side);
}

static void* run_side_in_thread(void* side) {
  int timer = start_ticking();
  pin_to_cpu((int)(long)side);
  run_side((int)(long)side);
  syscall(SYS_timer_delete, timer);
  return NULL;
}

static void run_race(const char* text) {
  pthread_t threads[MAX_THREADS];
  int count = 1;
  injecting = false;
  race.absent = 1;
  race.sides[0] = text;
  while (*(text += strcspn(text, "&\n")) == '&' && count < MAX_THREADS) {
    race.sides[count] = ++text;
    race.absent++;
    if (pthread_create(&threads[count], NULL, run_side_in_thread, (void*)(long)count) == 0) {
      count++;
    } else {
      race.absent--;
    }
  }
  run_side(0);
  while (--count > 0) pthread_join(threads[count], NULL);
}

static void run_in_child(const char* text, int* pid) {
  pid_t child = fork();
  if (child > 0 && pid) *pid = child;
  if (child > 0 && program->mode != EXPLORING) {
    int until = WEXITED | WSTOPPED | (injecting ? WNOWAIT : 0);
    while (waitid(P_PID, child, &(siginfo_t){0}, until) < 0 && errno == EINTR) continue;
  }
  if (child != 0) return;
  prctl(PR_SET_PDEATHSIG, SIGKILL); /* it may leave the process group that is killed at the end */
  start_ticking();
  run_calls(text, 0);
  _exit(EXIT_SUCCESS);
}

static long run_line(const char* line) {
  struct parser parser = {.next = line};
  injecting = program->mode == INJECTING;
  if (accept_word(&parser, "race")) {
    run_race(parser.next);
  } else if (accept_word(&parser, "child")) {
    int* pid = parse_variable(&parser);
    run_in_child(parser.next, pid);
  } else {
    return run_calls(line, 0);
  }
  return 0;
}

/* Sums up the output of the last call, and clears it for the next. */
static uint16_t take_digest(void) {
  struct stat* status = (struct stat*)STAT;
  const uint64_t fields[] = {status->st_nlink, status->st_mode, status->st_uid, status->st_gid};
  uint64_t digest = 0;
  for (int index = 0; index < 4; index++) mix(&digest, fields[index]);
  for (long index = 0; index < BUFFER_SIZE / 8; index++) mix(&digest, ((uint64_t*)OUT)[index]);
  /* The first structure, which is where poll and select answer. */
  for (long index = 0; index < 4; index++) mix(&digest, ((uint64_t*)SCRATCH(0))[index]);
  memset((char*)OUT, 0, BUFFER_SIZE);
  memset((char*)SCRATCH(0), 0, 4 * sizeof digest);
  *status = (struct stat){0};
  return (uint16_t)(digest >> 48 ^ digest >> 24);
}

static void open_as(int fd, const char* path, int flags) {
  int opened = MUST(open(path, flags));
  MUST(dup2(opened, fd));
  MUST(close(opened));
}

static void confine(void) {
  MUST(link("../program", "program"));
  open_as(PROC_FD, "/proc", O_RDONLY);
  open_as(DEV_FD, "/dev", O_RDONLY);
  MUST(dup2(STDERR_FILENO, ERROR_FD));
  MUST(chmod(".", 0777));
  MUST(chroot("."));
  /* Pipes of its own, so that whatever it does to descriptors 0 to 2 ends with it. */
  for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++) MUST(close(fd));
  MUST(pipe2((int[2]){0}, O_NONBLOCK));
  MUST(dup(STDOUT_FILENO));
}

void interpret(const void* argument) {
  program = argument;
  struct record* record = program->record;
  for (int index = 0; index < MAX_VARIABLES; index++) variables[index] = UNSET;
  confine();
  catch_signals();
  int timer = start_ticking();
  for (const char* line = program->text; *line != '\n'; line = strchr(line, '\n') + 1) {
    long result = run_line(line);
    if (program->mode != COMPARING || record->lines == MAX_LINES) continue;
    record->outcomes[record->lines++] = (struct outcome){result, take_digest()};
    syscall(SYS_timer_delete, timer); /* each call gets a whole period */
    timer = start_ticking();
  }
}
