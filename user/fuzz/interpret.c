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
#include "fuzz/outcomes.h"
#include "fuzz/parse.h"
#include "fuzz/rings.h"
#include "lib/cpus.h"
#include "lib/must.h"

enum {
  RACE_ROUNDS = 12,
  FINISHED = -1,
  UNSET = 0x7fff0000, /* neither a descriptor nor a process, nor -1, which means all processes */
  /* A call that blocks is interrupted by a signal that the grammar never blocks or sends. */
  TICK_SIGNAL = 60,
  TICK_NANOSECONDS = 2000000,
  /* Long enough that only a call that would block for ever meets it. */
  PATIENT_TICK_NANOSECONDS = 100000000,
};

static const struct program* program;
static bool injecting;     /* only while one thread runs */
static bool in_background; /* its calls stay blocked, and it does not wait for others */
static _Thread_local int tick_timer;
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
  if (signal != SIGSEGV && signal != SIGBUS) {
    note_signal(signal);
    return;
  }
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

static long restart_ticking(void) {
  const struct timespec period = {
      0, program->mode == COMPARING ? PATIENT_TICK_NANOSECONDS : TICK_NANOSECONDS};
  return syscall(SYS_timer_settime, tick_timer, 0, &(struct itimerspec){period, period}, NULL);
}

static void start_ticking(void) {
  struct sigevent event = {.sigev_notify = SIGEV_THREAD_ID, .sigev_signo = TICK_SIGNAL};
  event.sigev_notify_thread_id = (pid_t)syscall(SYS_gettid);
  tick_timer = -1;
  syscall(SYS_timer_create, CLOCK_MONOTONIC, &event, &tick_timer);
  restart_ticking();
}

static long access_memory(const struct call* call) {
  volatile unsigned char* address = (unsigned char*)call->arguments[0];
  sigjmp_buf here;
  recovery = &here;
  long result = -sigsetjmp(here, false);
  if (result == 0 && call->number == SYS_load) result = *address;
  if (result == 0 && call->number == SYS_store) *address = call->arguments[1];
  if (result == 0 && call->number == SYS_peek)
    memcpy((void*)OUT, (void*)address, call->arguments[1]);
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

static long perform(const struct call* call) {
  if (call->number == SYS_same) return call->arguments[0] == call->arguments[1];
  if (call->number == SYS_submit)
    return submit_entries((void*)call->arguments[0], call->arguments[1]);
  if (call->number == SYS_submit_block) return submit_block((void*)call->arguments[0]);
  if (call->number == SYS_trap || call->number == SYS_mangle) return misbehave(call);
  if (call->number < 0) return access_memory(call);
  long result = injecting ? call_with_failures(call, program->record) : make_call(call);
  if (result < 0) return result;
  if (call->target_count == 1) *call->targets[0] = (int)result;
  for (int index = 0; call->target_count == 2 && index < 2; index++) {
    *call->targets[index] = ((int*)PAIR)[index];
  }
  return result;
}

/* These end a call before it can have woken anything, and settling is most of a call's cost. */
static bool is_refusal(long result) {
  return result == -EBADF || result == -EINVAL || result == -ENOENT || result == -ENOTDIR ||
         result == -ENOTSOCK || result == -EEXIST || result == -EPERM || result == -ESRCH;
}

static void perform_for_comparison(const struct call* call, int line, int index) {
  struct record* record = program->record;
  if (is_left_out(call)) return;
  if (!in_background && restart_ticking() < 0) start_ticking(); /* each call gets a whole period */
  begin_outcome(call);
  long result = perform(call);
  if (!in_background && call->number >= 0 && !is_refusal(result)) settle();
  if (record->line == FINISHED) _exit(EXIT_SUCCESS); /* woken by the first process's exit */
  int count = record->outcome_count++;
  if (count >= MAX_OUTCOMES) _exit(EXIT_FAILURE);
  struct outcome* outcome = &record->outcomes[count];
  *outcome = (struct outcome){.line = line, .index = index, .delay = record->line - line};
  end_outcome(call, result, outcome);
}

/* Runs calls that have semicolons between them. */
static void run_calls(const char* text, int thread, int line) {
  struct parser parser = {.next = text};
  int index = 0;
  do {
    parser.scratch = (char*)SCRATCH(thread);
    struct call call = parse_call(&parser);
    if (program->mode == COMPARING) {
      perform_for_comparison(&call, line, index++);
    } else {
      perform(&call);
    }
  } while (accept_word(&parser, ";"));
}

static struct race {
  const char* sides[MAX_THREADS];
  atomic_int absent;
} race;

static void run_side(int side) {
  race.absent--;
  while (race.absent > 0) sched_yield();
  for (int round = 0; round < RACE_ROUNDS; round++) run_calls(race.sides[side], side, 0);
}

static void* run_side_in_thread(void* side) {
  start_ticking();
  pin_to_cpu((int)(long)side);
  run_side((int)(long)side);
  syscall(SYS_timer_delete, tick_timer);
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

static void run_in_child(struct parser* parser, bool background) {
  struct record* record = program->record;
  int* pid = parse_variable(parser);
  int line = record->line;
  pid_t child = fork();
  if (child == 0) {
    prctl(PR_SET_PDEATHSIG, SIGKILL); /* it may leave the process group that is killed at the end */
    in_background = background && program->mode == COMPARING;
    if (!in_background) start_ticking();
    run_calls(parser->next, 0, line);
    _exit(EXIT_SUCCESS);
  }
  if (child < 0) return;
  if (pid) *pid = child;
  if (program->mode == EXPLORING) return;
  if (record->child_count < MAX_CHILDREN) record->children[record->child_count++] = child;
  if (!background || injecting) {
    const int until = WEXITED | WSTOPPED | WNOWAIT;
    while (waitid(P_PID, child, &(siginfo_t){0}, until) < 0 && errno == EINTR) continue;
  }
  if (program->mode == COMPARING) settle();
}

static void run_line(const char* line) {
  struct parser parser = {.next = line};
  injecting = program->mode == INJECTING;
  /* A line may peek at it, and must not see what an earlier one was free to leave there. */
  if (program->mode == COMPARING) memset((void*)JUNK, 0, BUFFER_SIZE);
  if (accept_word(&parser, "race")) {
    run_race(parser.next);
  } else if (accept_word(&parser, "child")) {
    run_in_child(&parser, false);
  } else if (accept_word(&parser, "background")) {
    run_in_child(&parser, true);
  } else {
    run_calls(line, 0, program->record->line);
  }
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
  for (int index = 0; index < MAX_VARIABLES; index++) variables[index] = UNSET;
  confine();
  catch_signals();
  start_ticking();
  if (program->mode == COMPARING) settle();
  for (const char* line = program->text; *line != '\n'; line = strchr(line, '\n') + 1) {
    run_line(line);
    program->record->line++;
  }
  program->record->line = FINISHED;
}
