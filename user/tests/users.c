/* User and group IDs. */
#include <grp.h>
#include <sys/auxv.h>

#include <sched.h>
#include <sys/prctl.h>
#include <sys/uio.h>

#include "tests/test.h"

static const char* ids_from(int (*get)(unsigned*, unsigned*, unsigned*)) {
  static char text[FORMAT_SIZE];
  unsigned real, effective, saved;
  OK(get(&real, &effective, &saved));
  return format_into(text, "%u %u %u", real, effective, saved);
}

TEST(root_gives_up_for_good) {
  become(USER);
  EXPECT_TEXT(ids_from(getresuid), "1000 1000 1000");
  EXPECT_TEXT(ids_from(getresgid), "2000 2000 2000");
  FAILS(setuid(0), EPERM);
  FAILS(seteuid(0), EPERM);
  FAILS(setreuid(0, -1), EPERM);
  FAILS(setgid(0), EPERM);
  FAILS(setresgid(-1, -1, 0), EPERM);
  FAILS(setgroups(0, NULL), EPERM);
  IN_CHILD { EXPECT_EQ(geteuid(), USER); }
}

TEST(saved_id_allows_return) {
  make_file("file", "");
  OK(seteuid(USER));
  EXPECT_TEXT(ids_from(getresuid), "0 1000 0");
  FAILS(open("file", O_WRONLY), EACCES);
  FAILS(seteuid(OTHER_USER), EPERM);
  OK(seteuid(0));
  OK(open("file", O_WRONLY));
}

TEST(unprivileged_changes) {
  OK(setresuid(1, 2, 3));
  OK(setresuid(3, 1, 2));
  FAILS(setresuid(1, 2, 4), EPERM);
  EXPECT_TEXT(ids_from(getresuid), "3 1 2");
  OK(setuid(2));
  EXPECT_TEXT(ids_from(getresuid), "3 2 2");
  OK(setreuid(2, 3));
  EXPECT_TEXT(ids_from(getresuid), "2 3 3");
  EXPECT_EQ(getuid(), 2);
}

TEST(supplementary_groups) {
  const gid_t groups[] = {5, OTHER_GROUP};
  gid_t found[4];
  OK(fchown(open_with("file", ""), 0, OTHER_GROUP));
  OK(chmod("file", 0060));
  OK(setgroups(2, groups));
  OK(setgid(GROUP));
  OK(setuid(USER));
  EXPECT_EQ(getgroups(0, NULL), 2);
  FAILS(getgroups(1, found), EINVAL);
  EXPECT_EQ(getgroups(4, found), 2);
  EXPECT_EQ(found[1], OTHER_GROUP);
  OK(open("file", O_RDWR));
}

TEST(signals_need_permission) {
  pid_t parent = getpid();
  IN_CHILD {
    become(USER);
    FAILS(kill(parent, 0), EPERM);
    FAILS(kill(parent, SIGTERM), EPERM);
    OK(kill(parent, SIGCONT)); /* allowed within a session */
  }
}

PROGRAM(expect_ids) {
  EXPECT_TEXT(ids_from(getresuid), arguments[0]);
  EXPECT_TEXT(ids_from(getresgid), arguments[1]);
  EXPECT_EQ(getauxval(AT_SECURE), getuid() != geteuid() || getgid() != getegid());
}

static void make_set_id_program(void) {
  int original = OK(open(own_program, O_RDONLY));
  long size = FSTAT(original).st_size;
  int copy = open_with("program", "");
  EXPECT_EQ(write(copy, OK(mmap(NULL, size, PROT_READ, MAP_PRIVATE, original, 0)), size), size);
  OK(fchown(copy, OTHER_USER, OTHER_GROUP));
  OK(fchmod(copy, 06755));
  OK(close(copy));
}

TEST(set_id_program) {
  make_set_id_program();
  become(USER);
  OK(execv("program", COMMAND("expect_ids", "1000 1001 1001", "2000 2001 2001")));
}

/* A static program has it at the same address each time. */
static int in_test;

TEST(set_id_program_is_closed_from_its_first_moment) {
  enum { ROUNDS = 30 };
  make_set_id_program();
  become(USER);
  OK(prctl(PR_SET_DUMPABLE, 1));
  in_test = 1;
  for (int round = 0; round < ROUNDS; round++) {
    CHILD(child) {
      pin_to_cpu(1);
      memset(map_private(MIB), 1, MIB); /* which execve takes a while to free */
      OK(execv("program", COMMAND("sleep")));
    }
    int seen = 1;
    const struct iovec here = {&seen, sizeof seen}, there = {&in_test, sizeof in_test};
    while (process_vm_readv(child, &here, 1, &there, 1, 0) > 0 || errno == ESRCH) {
      EXPECT_EQ(seen, 1);
      sched_yield();
    }
    RETURNS(errno, EPERM);
    kill_and_reap(child);
  }
}

PROGRAM(expect_closed) {
  EXPECT_EQ(prctl(PR_GET_DUMPABLE), 0);
  EXPECT_EQ(getauxval(AT_SECURE), 0);
}

TEST(unreadable_program_is_closed) {
  make_set_id_program();
  OK(chmod("program", 0711));
  become(USER);
  OK(execv("program", COMMAND("expect_closed")));
}

PROGRAM(leave_directory_if_privileged) {
  if (getuid() != geteuid()) OK(chdir("/"));
}

/* Linux ignores the set-ID bits instead. */
TEST(set_id_program_shares_no_directory) {
  make_set_id_program();
  become(USER);
  pid_t child = OK(syscall(SYS_clone, CLONE_FS | SIGCHLD, 0, 0, 0, 0));
  if (is_child(child)) OK(execv("program", COMMAND("leave_directory_if_privileged")));
  EXPECT_EXIT(child, 0);
  EXPECT(exists("program"));
}

TEST(exec_overwrites_saved_id) {
  OK(setresgid(GROUP, 0, OTHER_GROUP));
  OK(setresuid(0, 0, USER));
  execute(COMMAND("expect_ids", "0 0 0", "2000 0 0"));
}
