/* Does commuting work scale, on one shared object and on objects of each core's own? */
#include <stdio.h>
#include <sys/shm.h>
#include <sys/wait.h>

#include "bench/rings.h"
#include "lib/futex.h"
#include "lib/thread.h"

#define SHARED_PATH "one/two/file"

enum { RANGE_BYTES = 16 * PAGE_BYTES, STACK_BYTES = 32 * PAGE_BYTES };

static int file;
static char* ranges;

/* How far this worker has got through its memory or its file. */
static _Thread_local long pages_done;

static void create_path(int cores) {
  (void)cores;
  MUST(mkdir("one", 0700));
  MUST(mkdir("one/two", 0700));
  MUST(close(create_file(SHARED_PATH, O_ANYFD)));
}

static void create_page_for_each(int cores) {
  static const char page[PAGE_BYTES];
  file = create_file("file", O_ANYFD);
  for (int index = 0; index < cores; index++)
    MUST_MOVE(write(file, page, sizeof page), sizeof page);
}

static void reserve_ranges(int cores) {
  ranges = map_memory(NULL, (size_t)cores * RANGE_BYTES, PROT_NONE);
}

static void look_up(struct worker* self) {
  (void)self;
  struct stat status;
  MUST(stat(SHARED_PATH, &status));
}

static void change_names(struct worker* self) {
  MUST(close(create_file(self->name, O_ANYFD)));
  MUST(rename(self->name, self->other_name));
  MUST(unlink(self->other_name));
}

static void read_same_page(struct worker* self) {
  (void)self;
  char record[RECORD_BYTES];
  MUST_MOVE(pread(file, record, sizeof record, 0), sizeof record);
}

static void write_own_page(struct worker* self) {
  static const char record[RECORD_BYTES] = "record";
  MUST_MOVE(pwrite(file, record, sizeof record, (off_t)self->index * PAGE_BYTES), sizeof record);
}

static void map_own_range(struct worker* self) {
  char* page = map_memory(ranges + (size_t)self->index * RANGE_BYTES, PAGE_BYTES, PROT_READ);
  MUST(mprotect(page, PAGE_BYTES, PROT_READ | PROT_WRITE));
  touch(page);
  MUST(munmap(page, PAGE_BYTES));
}

static void open_own_file(struct worker* self) { self->fds[0] = create_file(self->name, 0); }

static void open_shared_file(struct worker* self) { self->fds[0] = MUST(open("file", O_RDWR)); }

static void lock_own_range(struct worker* self) {
  struct flock lock = {F_WRLCK, SEEK_SET, (off_t)self->index * PAGE_BYTES, RECORD_BYTES, 0};
  MUST(fcntl(self->fds[0], F_SETLK, &lock));
  lock.l_type = F_UNLCK;
  MUST(fcntl(self->fds[0], F_SETLK, &lock));
}

static void map_and_truncate(struct worker* self) {
  MUST(ftruncate(self->fds[0], PAGE_BYTES));
  char* page = mmap(NULL, PAGE_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED, self->fds[0], 0);
  if (page == MAP_FAILED) err(EXIT_FAILURE, "mmap");
  touch(page);
  MUST(munmap(page, PAGE_BYTES));
  MUST(ftruncate(self->fds[0], 0));
}

static void touch_next_page(struct worker* self) {
  if (pages_done == 0) self->state = map_memory(NULL, self->size, PROT_READ | PROT_WRITE);
  touch((char*)self->state + pages_done * PAGE_BYTES);
  if (++pages_done * PAGE_BYTES < self->size) return;
  MUST(munmap(self->state, self->size));
  pages_done = 0;
}

/* The calls that pthread_create and pthread_join make, without the C library's one lock. */
static void create_and_join(struct worker* self) {
  (void)self;
  char* stack = map_memory(NULL, STACK_BYTES, PROT_NONE);
  MUST(mprotect(stack + PAGE_BYTES, STACK_BYTES - PAGE_BYTES, PROT_READ | PROT_WRITE));
  atomic_int id = 0;
  MUST(start_bare_thread(stack + STACK_BYTES, &id, SYS_exit));
  for (int seen; (seen = id) != 0;) futex(&id, FUTEX_WAIT, seen, NULL);
  MUST(munmap(stack, STACK_BYTES));
}

static void open_pipe_to_inherit(int cores) {
  (void)cores;
  int ends[2];
  MUST(pipe(ends));
}

static void fork_and_wait(struct worker* self) {
  (void)self;
  pid_t child = MUST(fork());
  if (child == 0) _exit(EXIT_SUCCESS);
  MUST(waitpid(child, NULL, 0));
}

/* The worker's state is the two paths of a directory, which starts at the first. */
static void create_own_parents(struct worker* self) {
  static _Thread_local char paths[2][2 * WORKER_NAME_SIZE];
  const char* parents[] = {self->name, self->other_name};
  for (int side = 0; side < 2; side++) {
    MUST(mkdir(parents[side], 0700));
    MUST(snprintf(paths[side], sizeof paths[side], "%s/d", parents[side]));
  }
  MUST(mkdir(paths[0], 0700));
  self->state = paths;
}

static void move_there_and_back(struct worker* self) {
  char(*paths)[2 * WORKER_NAME_SIZE] = self->state;
  MUST(rename(paths[0], paths[1]));
  MUST(rename(paths[1], paths[0]));
}

static void use_own_segment(struct worker* self) {
  (void)self;
  int segment = MUST(shmget(IPC_PRIVATE, PAGE_BYTES, 0600));
  char* page = shmat(segment, NULL, 0);
  if (page == MAP_FAILED) err(EXIT_FAILURE, "shmat");
  touch(page);
  MUST(shmdt(page));
  MUST(shmctl(segment, IPC_RMID, NULL));
}

static void write_past_the_end(struct worker* self) {
  static const char record[RECORD_BYTES] = "record";
  off_t page = ++pages_done * self->cores + self->index;
  MUST_MOVE(pwrite(file, record, sizeof record, page * PAGE_BYTES), sizeof record);
}

static void open_ring_and_pipe(struct worker* self) {
  open_own_ring(self, self->size);
  MUST(pipe2(self->fds, O_ANYFD));
}

/* The read from the pipe has to wait, and so is a request that outlives its submission. */
static void use_own_ring(struct worker* self) {
  char record[RECORD_BYTES] = "record";
  run_batch(self, IORING_OP_WRITE, file, record, sizeof record, (off_t)self->index * PAGE_BYTES);
  struct ring* ring = self->state;
  *next_entry(ring) = (struct io_uring_sqe){IORING_OP_READ, .fd = self->fds[0],
                                            .addr = (long)record, .len = sizeof record};
  MUST_MOVE(enter_ring(ring, 0), 1);
  MUST_MOVE(write(self->fds[1], record, sizeof record), sizeof record);
  MUST(enter_ring(ring, 1));
  MUST_MOVE(take_completion(ring).res, sizeof record);
}

static const struct mode modes[] = {
    {"lookup", "stat one path", .set_up = create_path, .operate = look_up},
    {"names", "create, rename and remove different names in one directory",
     .operate = change_names},
    {"pread", "read the same bytes of one file", .set_up = create_page_for_each,
     .operate = read_same_page},
    {"pwrite", "write different pages of one file", .set_up = create_page_for_each,
     .operate = write_own_page},
    {"map", "mmap, mprotect, fault and munmap pages that lie 64 KiB apart",
     .set_up = reserve_ranges, .operate = map_own_range},
    {"lock-files", "lock and unlock a file of the thread's own", .prepare = open_own_file,
     .operate = lock_own_range},
    {"truncate", "grow, map, write, unmap and truncate a file of the thread's own",
     .prepare = open_own_file, .operate = map_and_truncate},
    {"memory", "write the next page of N bytes, which are unmapped after the last", 32 << 20,
     .operate = touch_next_page},
    {"threads", "create a thread and join it", .operate = create_and_join},
    {"fork", "sibling processes, which inherited a pipe, fork and wait",
     .set_up = open_pipe_to_inherit, .operate = fork_and_wait, .in_processes = true},
    {"move", "move a directory between two of the thread's own, and back",
     .prepare = create_own_parents, .operate = move_there_and_back},
    {"segments", "create, attach, write, detach and remove a System V segment",
     .operate = use_own_segment},
    {"lock-ranges", "processes lock and unlock different ranges of one file",
     .set_up = create_page_for_each, .prepare = open_shared_file, .operate = lock_own_range,
     .in_processes = true},
    {"extend", "extend one file, in which the threads' new pages alternate",
     .set_up = create_page_for_each, .operate = write_past_the_end, .bytes_kept = PAGE_BYTES},
    {"rings",
     "with an io_uring each, write N times to different pages of one file, and await a pipe", 4,
     .set_up = create_page_for_each, .prepare = open_ring_and_pipe, .operate = use_own_ring},
    {0},
};

int main(int argc, char** argv) {
  static const struct benchmark benchmark = {
      "commutebench",
      "Each core makes calls that commute with the others', on one object or on its own.",
      modes,
  };
  return run_benchmark(&benchmark, argc, argv);
}
