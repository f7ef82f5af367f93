#include "setup.h"

#include <abel.h>
#include <fcntl.h>
#include <stdalign.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/msg.h>
#include <sys/sem.h>
#include <sys/shm.h>

#include "directories.h"
#include "lib/cpus.h"
#include "lib/must.h"
#include "tasks.h"
#include "variables.h"

enum {
  LONGEST_FILE = 8, /* in pages */

  /* Descriptors that the set-up keeps, above those of the test. Pipes and sockets take two. */
  FIRST_PIPE_FD = 16,
  FIRST_SPARE_END_FD = 24,
  FIRST_SOCKET_FD = 40,
};

bool warming = true;

static ino_t inodes[MAX_OBJECTS];
static int file_count;
static int pipe_count;

static long number(const struct step* step, int index) { return value_of(word_of(step, index)); }

static void* pointer(const struct step* step, int index) { return (void*)number(step, index); }

static const char* temporary_name(long file) {
  static char name[] = "i0";
  name[1] = (char)('0' + file);
  return name;
}

static void move_descriptor(int from, int to) {
  if (from == to) return;
  MUST(dup3(from, to, O_CLOEXEC));
  MUST(close(from));
}

static int open_file(long file) { return MUST(open(temporary_name(file), O_RDWR | O_CLOEXEC)); }

static int create(const char* path) {
  return MUST(open(path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0666));
}

/* file NUMBER PAGE... It is first written and truncated, so that its index of pages exists. */
static void make_file(const struct step* step) {
  int fd = create(temporary_name(file_count));
  int length = step->count - 1;
  if (warming) MUST_MOVE(pwrite(fd, "", 1, (LONGEST_FILE - 1) * PAGE), 1);
  for (long at = 0; at < length * block_size; at += PAGE) {
    char first_byte = at % block_size ? 0 : (char)number(step, 1 + at / block_size);
    MUST_MOVE(pwrite(fd, &first_byte, 1, at), 1);
  }
  MUST(ftruncate(fd, length * block_size));
  struct stat status;
  MUST(fstat(fd, &status));
  inodes[file_count++] = status.st_ino;
  MUST(close(fd));
}

/* name PATH FILE */
static void make_name(const struct step* step) {
  MUST(link(temporary_name(number(step, 1)), pointer(step, 0)));
}

/* directory PATH */
static void make_directory(const struct step* step) { place_directory(pointer(step, 0)); }

/* bystander PATH */
static void make_bystander(const struct step* step) { MUST(close(create(pointer(step, 0)))); }

/* pipe NUMBER SPARE_READERS SPARE_WRITERS PAGE... The spare ends are ones that no call names. */
static void make_pipe(const struct step* step) {
  static char page[PAGE];
  int ends[2];
  MUST(pipe2(ends, O_NONBLOCK | O_CLOEXEC));
  for (int i = 3; i < step->count; i++) {
    page[0] = (char)number(step, i);
    MUST_MOVE(write(ends[1], page, PAGE), PAGE);
  }
  for (int side = 0; side < 2; side++) {
    for (long spare = number(step, 1 + side); spare > 0; spare--) {
      MUST(fcntl(ends[side], F_DUPFD_CLOEXEC, FIRST_SPARE_END_FD));
    }
    move_descriptor(ends[side], FIRST_PIPE_FD + 2 * pipe_count + side);
  }
  pipe_count++;
}

/* socket NUMBER MESSAGES. The messages come from the two calling cores in turn. */
static void make_socket(const struct step* step) {
  int ends[2];
  MUST(socketpair(AF_UNIX, SOCK_DGRAM | SOCK_UNORDERED | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, ends));
  for (long index = 1; index <= number(step, 1); index++) {
    char message = (char)index;
    pin_to_cpu(calling_cpu(message % 2));
    MUST_MOVE(write(ends[1], &message, 1), 1);
  }
  pin_to_cpu(setup_cpu());
  for (int side = 0; side < 2; side++) {
    move_descriptor(ends[side], FIRST_SOCKET_FD + 2 * number(step, 0) + side);
  }
}

/* descriptor FD FILE OFFSET */
static void make_descriptor(const struct step* step) {
  move_descriptor(open_file(number(step, 1)), number(step, 0));
  MUST(lseek(number(step, 0), number(step, 2) * PAGE, SEEK_SET));
}

/* reader FD PIPE, or writer FD PIPE */
static void make_pipe_end(const struct step* step) {
  int end = FIRST_PIPE_FD + 2 * number(step, 1) + has_verb(step, "writer");
  MUST(dup3(end, number(step, 0), O_CLOEXEC));
}

/* occupy FD */
static void occupy(const struct step* step) {
  MUST(dup3(STDIN_FILENO, number(step, 0), O_CLOEXEC));
}

static char* map(void* address, int protection, int flags, int fd, long block) {
  void* mapped = mmap(address, block_size, protection, flags | MAP_FIXED, fd, block * block_size);
  if (mapped == MAP_FAILED) err(EXIT_FAILURE, "mmap");
  return mapped;
}

static char* map_anonymous(void* address) {
  return map(address, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

/* anonymous ADDRESS PROTECTION PAGE. Its translation is dropped, so no core starts with it. */
static void make_anonymous(const struct step* step) {
  char* block = map_anonymous(pointer(step, 0));
  for (long at = 0; at < block_size; at += PAGE) block[at] = at ? 0 : (char)number(step, 2);
  MUST(mprotect(block, block_size, PROT_NONE));
  MUST(mprotect(block, block_size, number(step, 1)));
}

/* mapped ADDRESS PROTECTION FILE OFFSET */
static void make_mapped(const struct step* step) {
  int fd = open_file(number(step, 2));
  map(pointer(step, 0), number(step, 1), MAP_SHARED, fd, number(step, 3));
  MUST(close(fd));
}

/* do CALL, or let VARIABLE: CALL */
static void make_any_call(const struct step* step) {
  static alignas(PAGE) char buffer[LARGEST_TRANSFER];
  struct call call = {.buffer = buffer};
  prepare_call(&call, step);
  set_result(step, make_untraced_call(&call));
}

/* install FD: CALL. The call returns a descriptor, which is moved. */
static void install(const struct step* step) {
  make_any_call(step);
  move_descriptor(result_of(step), value_of(step->label));
}

static const struct {
  const char* verb;
  void (*perform)(const struct step*);
} verbs[] = {
    {"file", make_file},           {"name", make_name},     {"descriptor", make_descriptor},
    {"anonymous", make_anonymous}, {"mapped", make_mapped}, {"reader", make_pipe_end},
    {"writer", make_pipe_end},     {"pipe", make_pipe},     {"directory", make_directory},
    {"bystander", make_bystander}, {"occupy", occupy},      {"socket", make_socket},
    {"do", make_any_call},         {"let", make_any_call},  {"install", install},
    {"child", make_child},         {"thread", make_thread}, {"sleeper", make_sleeper},
};

static void perform_steps(const struct script* script, int owner) {
  FOR_EACH_STEP(step, script) {
    if (step->owner != owner || has_verb(step, "call") || has_verb(step, "check")) continue;
    size_t i = 0;
    while (!has_verb(step, verbs[i].verb)) {
      if (++i == sizeof verbs / sizeof *verbs) errx(EXIT_FAILURE, "unknown step %s", step->verb);
    }
    verbs[i].perform(step);
  }
}

void set_up_shared(const struct script* script) { perform_steps(script, EVERY_PROCESS); }

void set_up_process(const struct script* script, int process) {
  /* A resident neighbour makes the index of the test's pages exist, and keeps it in being. */
  if (warming) *map_anonymous(TEST_AREA + MAX_OBJECTS * block_size) = 1;
  perform_steps(script, process);
  for (int i = 0; i < 2 * pipe_count; i++) MUST(close(FIRST_PIPE_FD + i));
  /* The spare ends of pipes belong to the first process alone. */
  for (int fd = FIRST_SPARE_END_FD; process > 0 && close(fd) == 0;) fd++;
}

void set_up_caller(const struct script* script, int caller) {
  perform_steps(script, FIRST_CALLER + caller);
}

void remove_temporary_names(void) {
  for (int file = 0; file < file_count; file++) MUST(unlink(temporary_name(file)));
}

/* The test itself may have removed it. */
static void remove_ipc_object(const char* call, int id) {
  if (strcmp(call, "shmget") == 0) shmctl(id, IPC_RMID, NULL);
  if (strcmp(call, "semget") == 0) semctl(id, 0, IPC_RMID);
  if (strcmp(call, "msgget") == 0) msgctl(id, IPC_RMID, NULL);
}

void clean_up(const struct script* script) {
  FOR_EACH_STEP(step, script) {
    if (result_of(step) >= 0) remove_ipc_object(step->words[0], result_of(step));
    /* A test that failed early has left its temporary names. */
    if (has_verb(step, "file")) unlink(temporary_name(number(step, 0)));
  }
  remove_paths(script);
}

int file_number(ino_t inode) {
  for (int file = 0; file < file_count; file++) {
    if (inodes[file] == inode) return file;
  }
  return -1;
}
