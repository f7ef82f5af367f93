/* Memory policies, and moving pages between NUMA nodes. The tests suit any number of nodes, but
 * show most on several: tests/hardware/test_placement.py runs them there. */
#include "lib/placement.h"
#include "tests/runner/proc.h"
#include "tests/test.h"

enum { PAGES = 24, SIZE = PAGES * PAGE, NO_SUCH_NODE = 40 };

static unsigned long all_nodes(void) {
  unsigned long nodes;
  OK(get_policy(NULL, &nodes, NULL, MPOL_F_MEMS_ALLOWED));
  return nodes;
}
static int node_count(void) { return __builtin_popcountl(all_nodes()); }
static int first_node(void) { return __builtin_ctzl(all_nodes()); }
static int last_node(void) { return 63 - __builtin_clzl(all_nodes()); }

/* Or a negative error. */
static int node_in(pid_t pid, char* address) {
  int status;
  OK(move_pages(pid, 1, &address, NULL, &status, 0));
  return status;
}

static long pages_on(int node, char* start, long size) {
  long count = 0;
  for (long at = 0; at < size; at += PAGE) count += node_in(0, start + at) == node;
  return count;
}
#define EXPECT_ON(node, start, size) EXPECT_EQ(pages_on(node, start, size), (size) / PAGE)

static char* filled(char* memory, long size) { return memset(memory, 'x', size); }

static char* filled_on(int node, long size) {
  char* memory = map_private(size);
  OK(bind_range(memory, size, MPOL_BIND, NODE(node), 0));
  return filled(memory, size);
}

#define EXPECT_POLICY(address, expected_mode, expected_nodes)            \
  ({                                                                     \
    int mode;                                                            \
    unsigned long nodes;                                                 \
    OK(get_policy(&mode, &nodes, address, (address) ? MPOL_F_ADDR : 0)); \
    EXPECT_EQ(mode, expected_mode);                                      \
    EXPECT_EQ(nodes, expected_nodes);                                    \
  })

TEST(are_read_back) {
  const unsigned long all = all_nodes(), more = all | NODE(NO_SUCH_NODE);
  EXPECT_POLICY(NULL, MPOL_DEFAULT, 0);
  OK(set_policy(MPOL_INTERLEAVE, more));
  EXPECT_POLICY(NULL, MPOL_INTERLEAVE, all);
  OK(set_policy(MPOL_BIND | MPOL_F_STATIC_NODES, all));
  EXPECT_POLICY(NULL, MPOL_BIND | MPOL_F_STATIC_NODES, all);
  OK(set_policy(MPOL_PREFERRED, all));
  EXPECT_POLICY(NULL, MPOL_PREFERRED, NODE(first_node()));
  OK(set_policy(MPOL_PREFERRED, 0));
  EXPECT_POLICY(NULL, MPOL_LOCAL, 0);
  char* memory = map_private(PAGE);
  EXPECT_POLICY(memory, MPOL_DEFAULT, 0);
}

TEST(errors) {
  const unsigned long all = all_nodes();
  FAILS(set_policy(99, all), EINVAL);
  FAILS(set_policy(MPOL_BIND, 0), EINVAL);
  FAILS(set_policy(MPOL_BIND, NODE(NO_SUCH_NODE)), EINVAL);
  FAILS(set_policy(MPOL_DEFAULT, all), EINVAL);
  FAILS(set_policy(MPOL_LOCAL, all), EINVAL);
  FAILS(set_policy(MPOL_BIND | MPOL_F_STATIC_NODES | MPOL_F_RELATIVE_NODES, all), EINVAL);
  FAILS(syscall(SYS_set_mempolicy, MPOL_BIND, KERNEL_ADDRESS, MASK_SIZE), EFAULT);
  FAILS(get_policy(NULL, NULL, NULL, MPOL_F_NODE), EINVAL);
  FAILS(get_policy(NULL, NULL, free_range(PAGE), MPOL_F_ADDR), EFAULT);

  char* memory = filled(map_private(3 * PAGE), 3 * PAGE);
  OK(munmap(memory + PAGE, PAGE));
  FAILS(bind_range(memory + 1, PAGE, MPOL_BIND, all, 0), EINVAL);
  FAILS(bind_range(memory, PAGE, MPOL_BIND, all, 0x100), EINVAL);
  FAILS(bind_range(memory, 3 * PAGE, MPOL_BIND, all, 0), EFAULT);
  OK(bind_range(memory, 3 * PAGE, MPOL_DEFAULT, 0, 0));
  EXPECT_EQ(node_in(0, memory + PAGE), -EFAULT);
  int status;
  FAILS(move_pages(0, 1, &memory, &(int){NO_SUCH_NODE}, &status, 0), ENODEV);
  FAILS(move_pages(0, 1, &memory, NULL, &status, MPOL_MF_STRICT), EINVAL);
  FAILS(move_pages(INT_MAX, 1, &memory, NULL, &status, 0), ESRCH);
  FAILS(move_pages(0, 1, KERNEL_ADDRESS, NULL, &status, 0), EFAULT);
}

TEST(others_need_permission) {
  const unsigned long all = all_nodes();
  char* memory = filled(map_private(PAGE), PAGE);
  int status;
  IN_CHILD {
    become(USER);
    FAILS(move_pages(getppid(), 1, &memory, NULL, &status, 0), EPERM);
    FAILS(syscall(SYS_migrate_pages, getppid(), MASK_SIZE, &all, &all), EPERM);
    FAILS(move_pages(0, 1, &memory, NULL, &status, MPOL_MF_MOVE_ALL), EPERM);
    FAILS(bind_range(memory, PAGE, MPOL_BIND, all, MPOL_MF_MOVE_ALL), EPERM);
  }
}

TEST(of_a_thread_place_memory_and_files) {
  const int modes[] = {MPOL_BIND, MPOL_PREFERRED, MPOL_PREFERRED_MANY};
  for (int index = 0; index < COUNT_OF(modes); index++) {
    const int node = index % 2 ? first_node() : last_node();
    OK(set_policy(modes[index], NODE(node)));
    char *small = filled(map_private(SIZE), SIZE), *large = filled(map_private(5 * MIB), 5 * MIB);
    char* shared = filled(map_shared(SIZE), SIZE);
    const int fd = OK(memfd_create("written", 0));
    EXPECT_EQ(write(fd, small, SIZE), SIZE);
    char* written = map_file(fd, SIZE, MAP_SHARED);
    EXPECT_FILLED(written, SIZE, 'x');
    EXPECT_ON(node, small, SIZE);
    EXPECT_ON(node, large, 5 * MIB);
    EXPECT_ON(node, shared, SIZE);
    EXPECT_ON(node, written, SIZE);
  }
}

PROGRAM(expect_bound_to_last_node) { EXPECT_POLICY(NULL, MPOL_BIND, NODE(last_node())); }

TEST(of_a_thread_are_inherited) {
  char* memory = filled_on(first_node(), SIZE);
  OK(bind_range(memory, SIZE, MPOL_DEFAULT, 0, 0));
  OK(set_policy(MPOL_BIND, NODE(last_node())));
  IN_CHILD {
    EXPECT_ON(first_node(), memory, SIZE);
    filled(memory, SIZE);
    EXPECT_ON(last_node(), memory, SIZE);
    execute(COMMAND("expect_bound_to_last_node"));
  }
}

TEST(interleave_evenly) {
  const long size = SIZE * node_count();
  char *by_range = map_private(size), *by_thread = map_private(size), *shared = map_shared(size);
  OK(bind_range(by_range, size, MPOL_INTERLEAVE, all_nodes(), 0));
  OK(bind_range(shared, size, MPOL_INTERLEAVE, all_nodes(), 0));
  filled(by_range, size), filled(shared, size);
  OK(set_policy(MPOL_INTERLEAVE, all_nodes()));
  filled(by_thread, size);
  for (int node = 0; node <= last_node(); node++) {
    const int share = all_nodes() & NODE(node) ? PAGES : 0;
    EXPECT_EQ(pages_on(node, by_range, size), share);
    EXPECT_EQ(pages_on(node, shared, size), share);
    EXPECT_EQ(pages_on(node, by_thread, size), share);
  }
}

TEST(count_relative_nodes_round) {
  OK(set_policy(MPOL_BIND | MPOL_F_RELATIVE_NODES, NODE(2 * node_count() - 1)));
  char* memory = filled(map_private(SIZE), SIZE);
  EXPECT_ON(last_node(), memory, SIZE);
}

TEST(of_a_range_come_first) {
  OK(set_policy(MPOL_BIND, NODE(first_node())));
  const int fd = open_with("file", repeated('f', 3 * PAGE));
  char* mappings[] = {map_private(3 * PAGE), map_file(fd, 3 * PAGE, MAP_PRIVATE)};
  for (int index = 0; index < COUNT_OF(mappings); index++) {
    char* memory = mappings[index];
    OK(bind_range(memory + PAGE, PAGE, MPOL_BIND, NODE(last_node()), 0));
    EXPECT_POLICY(memory, MPOL_DEFAULT, 0);
    EXPECT_POLICY(memory + PAGE, MPOL_BIND, NODE(last_node()));
    filled(memory, 3 * PAGE);
    EXPECT_EQ(node_in(0, memory + 2 * PAGE), first_node());
    int node;
    OK(get_policy(&node, NULL, memory + PAGE, MPOL_F_NODE | MPOL_F_ADDR));
    EXPECT_EQ(node, last_node());
  }
  OK(ftruncate(fd, 0));
  EXPECT_EQ(read_fault(mappings[1] + PAGE), SIGBUS);
}

TEST(of_a_range_follow_it) {
  char* memory = filled_on(last_node(), SIZE);
  memory = OK(mremap(memory, SIZE, 4 * MIB, MREMAP_MAYMOVE | MREMAP_FIXED, free_range(4 * MIB)));
  IN_CHILD {
    filled(memory, 4 * MIB);
    EXPECT_ON(last_node(), memory, 4 * MIB);
  }
  map_at(memory, PAGE, READ_WRITE);
  EXPECT_POLICY(memory, MPOL_DEFAULT, 0);
}

TEST(of_shared_memory_outlast_the_mapping) {
  const int fd = OK(memfd_create("shared", 0));
  OK(ftruncate(fd, SIZE));
  IN_CHILD {
    OK(bind_range(map_file(fd, SIZE, MAP_SHARED), SIZE, MPOL_BIND, NODE(last_node()), 0));
  }
  OK(set_policy(MPOL_BIND, NODE(first_node())));
  char* memory = filled(map_file(fd, SIZE, MAP_SHARED), SIZE);
  EXPECT_POLICY(memory, MPOL_BIND, NODE(last_node()));
  EXPECT_ON(last_node(), memory, SIZE);
}

TEST(mbind_checks_and_moves) {
  const long size = 4 * MIB, part = 3 * MIB - 3 * PAGE;
  char* memory = filled_on(first_node(), size);
  if (node_count() > 1)
    FAILS(bind_range(memory, size, MPOL_BIND, NODE(last_node()), MPOL_MF_STRICT), EIO);
  OK(bind_range(memory, size, MPOL_BIND, NODE(last_node()), 0));
  EXPECT_ON(first_node(), memory, size);
  OK(bind_range(memory + PAGE, part, MPOL_BIND, NODE(last_node()), MPOL_MF_MOVE | MPOL_MF_STRICT));
  EXPECT_ON(last_node(), memory + PAGE, part);
  EXPECT_FILLED(memory, size, 'x');
}

TEST(move_pages_one_by_one) {
  char *memory = filled_on(first_node(), SIZE), *pages[PAGES];
  int nodes[PAGES], status[PAGES];
  for (int index = 0; index < PAGES; index++) {
    pages[index] = memory + index * PAGE;
    nodes[index] = index % 5 < 3 ? last_node() : first_node();
  }
  EXPECT_EQ(move_pages(0, PAGES, pages, nodes, status, MPOL_MF_MOVE), 0);
  for (int index = 0; index < PAGES; index++) {
    EXPECT_EQ(status[index], nodes[index]);
    EXPECT_EQ(node_in(0, pages[index]), nodes[index]);
  }
  EXPECT_FILLED(memory, SIZE, 'x');
}

TEST(shared_pages_move_only_on_demand) {
  char* memory = filled_on(first_node(), PAGE);
  CHILD(sharer) { sleep_for_ever(); }
  int node = last_node(), status;
  OK(move_pages(0, 1, &memory, &node, &status, MPOL_MF_MOVE));
  EXPECT_EQ(status, node_count() > 1 ? -EACCES : node);
  OK(move_pages(0, 1, &memory, &node, &status, MPOL_MF_MOVE_ALL));
  EXPECT_EQ(node_in(0, memory), node);
  kill_and_reap(sharer);
}

TEST(migrate_another_process) {
  const unsigned long from = NODE(first_node()), to = NODE(last_node());
  struct ends ready = make_pipe(0), done = make_pipe(0);
  char* memory = map_private(4 * MIB);
  CHILD(child) {
    OK(set_policy(MPOL_PREFERRED, from));
    filled(memory, 4 * MIB);
    PUT(ready.writer, "r");
    take(done.reader, 1);
    EXPECT_FILLED(memory, 4 * MIB, 'x');
    EXPECT_ON(last_node(), memory, 4 * MIB);
  }
  take(ready.reader, 1);
  EXPECT_EQ(node_in(child, memory), first_node());
  OK(syscall(SYS_migrate_pages, child, MASK_SIZE, &from, &to));
  PUT(done.writer, "d");
  EXPECT_EXIT(child, 0);
}

static long* counters;
static atomic_int moves;
enum { MOVES = 40, STRIDE = PAGE / sizeof(long) };

static void count_or_move(int index) {
  for (; index == 0 && moves < MOVES; moves++) {
    const int node = moves % 2 ? first_node() : last_node();
    OK(bind_range(counters, SIZE, MPOL_BIND, NODE(node), MPOL_MF_MOVE));
    sched_yield();
  }
  for (long round = 0; moves < MOVES; round++, sched_yield()) {
    for (long page = 0; page < PAGES; page++)
      EXPECT_EQ(((volatile long*)counters)[page * STRIDE + index]++, round);
  }
}

TEST(moving_loses_no_write) {
  counters = (long*)map_private(SIZE);
  run_threads(3, count_or_move);
}

TEST(show_in_numa_maps) {
  char* memory = filled_on(last_node(), SIZE);
  FILE* maps = open_stream("/proc/self/numa_maps");
  const char* start = FORMAT("%08lx bind:%d anon=%d ", (long)memory, last_node(), PAGES);
  char line[512];
  do EXPECT(fgets(line, sizeof line, maps));
  while (strncmp(line, start, strlen(start)) != 0);
  EXPECT(strstr(line, FORMAT(" N%d=%d kernelpagesize_kB=4\n", last_node(), PAGES)));
}
