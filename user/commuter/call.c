#include "call.h"

#include <abel.h>
#include <abel/marker.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>

#include "lib/must.h"
#include "setup.h"

struct operation {
  const char* name;
  long number;
  long (*function)(struct call*);
};

static long system_call(struct call* call) {
  const long* a = call->arguments;
  return syscall(call->operation->number, a[0], a[1], a[2], a[3], a[4], a[5]);
}

static long memread(struct call* call) { return *(volatile unsigned char*)call->arguments[0]; }

static long memwrite(struct call* call) {
  *(volatile char*)call->arguments[0] = (char)call->arguments[1];
  return 0;
}

/* The extensions go through libabel, which has their fallbacks for Linux. */
static long call_pipe2(struct call* call) { return pipe2(call->pair, call->arguments[1]); }

static long call_fstatx(struct call* call) {
  return fstatx(call->arguments[0], &call->status, call->arguments[2]);
}

static long call_munmap_async(struct call* call) {
  return munmap_async((void*)call->arguments[0], call->arguments[1]);
}

static long spawn(struct call* call) {
  char* words[] = {"/bin/true", NULL};
  pid_t child;
  errno = posix_spawn(&child, words[0], &call->actions, NULL, words, words + 1);
  return errno ? -1 : child;
}

#define SYSTEM_CALL(name) {#name, SYS_##name, system_call}

static const struct operation operations[] = {
    SYSTEM_CALL(open),
    SYSTEM_CALL(link),
    SYSTEM_CALL(unlink),
    SYSTEM_CALL(rename),
    SYSTEM_CALL(stat),
    SYSTEM_CALL(fstat),
    SYSTEM_CALL(lseek),
    SYSTEM_CALL(close),
    SYSTEM_CALL(read),
    SYSTEM_CALL(write),
    SYSTEM_CALL(mmap),
    SYSTEM_CALL(munmap),
    SYSTEM_CALL(mprotect),
    SYSTEM_CALL(mkdir),
    SYSTEM_CALL(rmdir),
    SYSTEM_CALL(ftruncate),
    {"pread", SYS_pread64, system_call},
    {"pwrite", SYS_pwrite64, system_call},
    {"memread", .function = memread},
    {"memwrite", .function = memwrite},
    {"pipe2", .function = call_pipe2},
    {"fstatx", .function = call_fstatx},
    {"munmap_async", .function = call_munmap_async},
    {"spawn", .function = spawn},
};

static const struct operation* operation_named(const char* name) {
  for (size_t i = 0; i < sizeof operations / sizeof *operations; i++) {
    if (strcmp(operations[i].name, name) == 0) return &operations[i];
  }
  errx(EXIT_FAILURE, "unknown call %s", name);
}

/* Each block starts with the byte, and each page is touched. */
static long fill_buffer(struct call* call, char byte, const char* size) {
  long end = value_of(size);
  if (end > LARGEST_TRANSFER) errx(EXIT_FAILURE, "a buffer is too large");
  for (long at = 0; at < end; at += PAGE) call->buffer[at] = at % block_size ? 0 : byte;
  return (long)call->buffer;
}

/* A buffer is followed by its size. */
static long argument(struct call* call, char* const* words) {
  const char *word = words[0], *size = words[1];
  static const char page[] = "page=";
  if (strncmp(word, page, strlen(page)) == 0) {
    return fill_buffer(call, (char)value_of(word + strlen(page)), size);
  }
  if (strcmp(word, "buffer") == 0) return call->output = BUFFER, fill_buffer(call, -1, size);
  if (strcmp(word, "status") == 0) return call->output = STATUS, (long)&call->status;
  if (strcmp(word, "pair") == 0) return call->output = PAIR, (long)call->pair;
  return value_of(word);
}

void prepare_call(struct call* call, const struct step* step) {
  call->operation = operation_named(step->words[0]);
  call->output = NOTHING;
  for (int i = 1; i < step->count; i++) call->arguments[i - 1] = argument(call, &step->words[i]);
  if (call->operation->function == spawn) {
    MUST_BE_ZERO(posix_spawn_file_actions_init(&call->actions));
    int input = call->arguments[0];
    if (input >= 0) MUST_BE_ZERO(posix_spawn_file_actions_adddup2(&call->actions, input, 0));
  }
}

static _Thread_local jmp_buf* recovery;

static void on_fault(int signal) {
  if (!recovery) errx(EXIT_FAILURE, "%s outside a call", strsignal(signal));
  longjmp(*recovery, signal);
}

void catch_faults(void) {
  struct sigaction action = {.sa_handler = on_fault, .sa_flags = SA_NODEFER};
  MUST(sigaction(SIGSEGV, &action, NULL));
  MUST(sigaction(SIGBUS, &action, NULL));
  signal(SIGPIPE, SIG_IGN);
}

void make_call(struct call* call) {
  jmp_buf here;
  recovery = &here;
  int signal = setjmp(here);
  if (signal == 0) {
    ABEL_MARK(ABEL_MARK_CALL_BEGIN);
    call->result = call->operation->function(call);
  }
  ABEL_MARK(ABEL_MARK_CALL_END);
  recovery = NULL;
  call->signal = signal;
  if (call->result == -1) call->result = -errno;
}

static const char* type_name(mode_t mode) {
  if (S_ISREG(mode)) return "regular";
  if (S_ISDIR(mode)) return "directory";
  return S_ISFIFO(mode) ? "pipe" : "other";
}

static void describe_status(const struct stat* status, char text[OUTCOME_SIZE]) {
  int file = file_number(status->st_ino);
  snprintf(text, OUTCOME_SIZE, "0 %s file=%s size=%ld nlink=%lu", type_name(status->st_mode),
           file < 0 ? "new" : (char[]){(char)('0' + file), '\0'}, status->st_size,
           status->st_nlink);
}

void describe_outcome(const struct call* call, char text[OUTCOME_SIZE]) {
  long result = call->result;
  long block = (result - (long)TEST_AREA) / block_size;
  if (call->signal) {
    snprintf(text, OUTCOME_SIZE, "%s", call->signal == SIGBUS ? "SIGBUS" : "SIGSEGV");
  } else if (result >= 0 && call->output == STATUS) {
    describe_status(&call->status, text);
  } else if (result >= 0 && call->output == PAIR) {
    snprintf(text, OUTCOME_SIZE, "%ld %d %d", result, call->pair[0], call->pair[1]);
  } else if (result > 0 && call->output == BUFFER) {
    int length = snprintf(text, OUTCOME_SIZE, "%ld page=%d", result, call->buffer[0]);
    for (long at = block_size; at < result && length < OUTCOME_SIZE; at += block_size) {
      length += snprintf(text + length, OUTCOME_SIZE - length, ",%d", call->buffer[at]);
    }
  } else if (block >= 0 && block < MAX_OBJECTS) {
    snprintf(text, OUTCOME_SIZE, "@%ld", block);
  } else {
    snprintf(text, OUTCOME_SIZE, "%ld", result);
  }
}
