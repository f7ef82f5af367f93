#include "call.h"

#include <abel/marker.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>

#include "constants.h"
#include "lib/must.h"
#include "operations.h"
#include "setup.h"
#include "variables.h"

enum { STACK_TO_WARM = 2 * PAGE, LARGEST_HEAP = MAX_OBJECTS * PAGE };

extern const char __executable_start[], _edata[];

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
  call->operation = operation_named(word_of(step, 0));
  call->output = NOTHING;
  call->structure_count = 0;
  memset(call->arguments, 0, sizeof call->arguments);
  for (int i = 1, next = 0; i < step->count; next++) {
    if (next == MAX_ARGUMENTS) errx(EXIT_FAILURE, "%s has too many arguments", step->words[0]);
    if (strcmp(step->words[i], "[") != 0) {
      call->arguments[next] = argument(call, &step->words[i++]);
      continue;
    }
    if (call->structure_count == MAX_STRUCTURES) errx(EXIT_FAILURE, "too many structures");
    struct structure* structure = &call->structures[call->structure_count++];
    i += parse_structure(structure, &step->words[i], step->count - i);
    call->arguments[next] = (long)structure->bytes;
  }
  if (call->operation->prepare) call->operation->prepare(call);
}

__attribute__((noinline)) void touch_code_and_stack(const struct step* step) {
  volatile char stack[STACK_TO_WARM];
  for (size_t i = 0; i < sizeof stack; i += PAGE / 2) stack[i] = 0;
  for (const volatile char* byte = __executable_start; byte < _edata; byte += PAGE) *byte;
  for (int i = 0; i < step->count; i++) *(const volatile char*)step->words[i];
  errno = 0;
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

long make_untraced_call(struct call* call) {
  long result = call->operation->function(call);
  if (result < 0) err(EXIT_FAILURE, "%s", call->operation->name);
  bool has_output = call->structure_count > 0 && call->structures[0].output_count > 0;
  return has_output ? output_of(&call->structures[0], 0) : result;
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

static void describe_result(const struct call* call, char text[OUTCOME_SIZE]) {
  long result = call->result;
  long block = (result - (long)TEST_AREA) / block_size;
  bool is_identifier = result >= 0 && call->operation->returns_identifier;
  const char* variable = is_identifier ? variable_holding(result) : NULL;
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
  } else if (variable) {
    snprintf(text, OUTCOME_SIZE, "%s", variable);
  } else if (result >= heap_end && result < heap_end + LARGEST_HEAP) {
    snprintf(text, OUTCOME_SIZE, "HEAP+%ld", result - heap_end);
  } else if (block >= 0 && block < MAX_OBJECTS) {
    snprintf(text, OUTCOME_SIZE, "@%ld", block);
  } else {
    snprintf(text, OUTCOME_SIZE, "%ld", result);
  }
}

void describe_outcome(const struct call* call, char text[OUTCOME_SIZE]) {
  describe_result(call, text);
  for (int i = 0; i < call->structure_count && call->result >= 0; i++) {
    for (int output = 0; output < call->structures[i].output_count; output++) {
      size_t length = strlen(text);
      snprintf(text + length, OUTCOME_SIZE - length, " %ld",
               output_of(&call->structures[i], output));
    }
  }
}
