/* seccomp: strict mode, and filters in classic BPF. */
#include <linux/audit.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <spawn.h>

#include "tests/runner/privileges.h"
#include "tests/test.h"

#define LOAD(field) BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, field))
#define GIVE(verdict) BPF_STMT(BPF_RET | BPF_K, verdict)
#define SKIP_UNLESS(value, count) BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, value, 0, count)
#define ONLY_FOR(call) \
  LOAD(nr), BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call, 1, 0), GIVE(SECCOMP_RET_ALLOW)

#define FILTER(flags, ...)                               \
  ({                                                     \
    struct sock_filter code[] = {__VA_ARGS__};           \
    syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, flags, \
            &(struct sock_fprog){COUNT_OF(code), code}); \
  })

static long judge(int call, unsigned verdict, int flags) {
  return FILTER(flags, ONLY_FOR(call), GIVE(verdict));
}
static long probe(long argument) { return syscall(SYS_getppid, argument); }

TEST(strict_mode) {
  struct ends pipe = make_pipe(0);
  IN_CHILD {
    OK(prctl(PR_SET_SECCOMP, SECCOMP_MODE_STRICT));
    syscall(SYS_exit, write(pipe.writer, "x", 1) != 1);
  }
  DIES_OF(SIGKILL) {
    OK(syscall(SYS_seccomp, SECCOMP_SET_MODE_STRICT, 0, NULL));
    probe(0);
  }
  OK(judge(SYS_getppid, SECCOMP_RET_ALLOW, 0));
  FAILS(prctl(PR_SET_SECCOMP, SECCOMP_MODE_STRICT), EINVAL);
}

TEST(harshest_verdict_wins) {
  OK(judge(SYS_getppid, SECCOMP_RET_LOG, 0));
  OK(probe(0));
  OK(judge(SYS_getppid, SECCOMP_RET_TRACE, 0));
  FAILS(probe(0), ENOSYS);
  OK(judge(SYS_getppid, SECCOMP_RET_ERRNO | EDOM, 0));
  OK(judge(SYS_getppid, SECCOMP_RET_ERRNO | EPIPE, 0));
  OK(judge(SYS_getppid, SECCOMP_RET_ALLOW, 0));
  FAILS(probe(0), EPIPE);
  EXPECT_EQ(prctl(PR_GET_SECCOMP), SECCOMP_MODE_FILTER);
  EXPECT(strstr(contents("/proc/self/status"), "Seccomp:\t2\nSeccomp_filters:\t5\n"));
}

TEST(arguments_and_arithmetic) {
  OK(FILTER(0, LOAD(arch), SKIP_UNLESS(AUDIT_ARCH_X86_64, 2), ONLY_FOR(SYS_getppid), LOAD(args[0]),
            BPF_STMT(BPF_ST, 3), BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 20),
            BPF_STMT(BPF_ALU | BPF_LSH | BPF_K, 2), BPF_STMT(BPF_LDX | BPF_MEM, 3),
            BPF_STMT(BPF_ALU | BPF_DIV | BPF_X, 0),
            BPF_STMT(BPF_ALU | BPF_OR | BPF_K, SECCOMP_RET_ERRNO), BPF_STMT(BPF_RET | BPF_A, 0)));
  FAILS(probe(6L << 32 | 8), 3);
  FAILS(probe(5L << 32 | 2), 10);
  EXPECT_EQ(probe(1), 0);
  set_limit(RLIMIT_CORE, 0);
  DIES_OF(SIGSYS) { probe(0); }
}

TEST(trap_describes_the_call) {
  set_limit(RLIMIT_CORE, 0);
  OK(judge(SYS_getppid, SECCOMP_RET_TRAP | 42, 0));
  DIES_OF(SIGSYS) { probe(0); }
  count_signal(SIGSYS, 0);
  EXPECT_EQ(probe(0), SYS_getppid);
  EXPECT_EQ(deliveries[SIGSYS], 1);
  EXPECT_EQ(last_delivery.si_code, 1);
  EXPECT_EQ(last_delivery.si_errno, 42);
  EXPECT_EQ(last_delivery.si_syscall, SYS_getppid);
  EXPECT_EQ(last_delivery.si_arch, AUDIT_ARCH_X86_64);
  EXPECT_EQ(memcmp((char*)last_delivery.si_call_addr - 2, "\x0f\x05", 2), 0);
  block(SIGSYS);
  DIES_OF(SIGSYS) { probe(0); }
}

static atomic_int stage;
static void* probe_in_thread(void*) {
  stage = syscall(SYS_gettid);
  probe(0);
  FAIL("the thread lives on");
}

TEST(kills_a_thread_or_the_process) {
  set_limit(RLIMIT_CORE, 0);
  count_signal(SIGSYS, 0);
  OK(judge(SYS_getppid, SECCOMP_RET_KILL_THREAD, 0));
  DIES_OF(SIGSYS) { probe(0); }
  DIES_OF(SIGSYS) {
    OK(judge(SYS_getppid, SECCOMP_RET_KILL_PROCESS, 0));
    start_thread(probe_in_thread, NULL);
    sleep_for_ever();
  }
  start_thread(probe_in_thread, NULL);
  await_count(&stage, 1);
  while (syscall(SYS_tkill, stage, 0) == 0) sched_yield();
}

PROGRAM(expect_filter) {
  FAILS(probe(0), EDOM);
  EXPECT_EQ(geteuid(), USER);
}

TEST(outlasts_fork_and_exec_and_gains_no_privilege) {
  copy_program("program", 0, 04755);
  become(USER);
  FAILS(judge(SYS_getppid, SECCOMP_RET_ERRNO | EDOM, 0), EACCES);
  OK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0));
  OK(judge(SYS_getppid, SECCOMP_RET_ERRNO | EDOM, 0));
  IN_CHILD { OK(execv("program", COMMAND("expect_filter"))); }
  pid_t child;
  RETURNS(posix_spawn(&child, "program", NULL, NULL, COMMAND("expect_filter"), environ), 0);
  EXPECT_EXIT(child, 0);
}

TEST(spawn_is_no_way_round) {
  pid_t child;
  OK(judge(SYS_execve, SECCOMP_RET_ERRNO | EDOM, 0));
  RETURNS(posix_spawn(&child, own_program, NULL, NULL, COMMAND("exit", "0"), environ), EDOM);
}

TEST(binds_no_other_process_on_the_cpu) {
  pin_to_cpu(0);
  struct ends there = make_pipe(0), back = make_pipe(0);
  CHILD(child) {
    OK(judge(SYS_getppid, SECCOMP_RET_ERRNO | EDOM, 0));
    for (int round = 0; round < 50; round++) {
      take(there.reader, 1);
      FAILS(probe(0), EDOM);
      PUT(back.writer, "x");
    }
  }
  for (int round = 0; round < 50; round++) {
    PUT(there.writer, "x");
    take(back.reader, 1);
    OK(probe(0));
  }
  EXPECT_EXIT(child, 0);
}

static void* spin_and_expect_filter(void*) {
  stage = 1;
  while (stage == 1) continue;
  FAILS(probe(0), EDOM);
  EXPECT_EQ(prctl(PR_GET_NO_NEW_PRIVS, 0, 0, 0, 0), 1);
  OK(judge(SYS_getpid, SECCOMP_RET_ALLOW, 0));
  stage = syscall(SYS_gettid) + 2;
  sleep_for_ever();
}

TEST(synchronises_threads) {
  start_thread(spin_and_expect_filter, NULL);
  await_count(&stage, 1);
  OK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0));
  EXPECT_EQ(judge(SYS_getppid, SECCOMP_RET_ERRNO | EDOM, SECCOMP_FILTER_FLAG_TSYNC), 0);
  stage = 2;
  await_count(&stage, 3);
  EXPECT_EQ(judge(SYS_getppid, SECCOMP_RET_TRAP, SECCOMP_FILTER_FLAG_TSYNC), stage - 2);
  FAILS(judge(SYS_getppid, SECCOMP_RET_TRAP,
              SECCOMP_FILTER_FLAG_TSYNC | SECCOMP_FILTER_FLAG_TSYNC_ESRCH),
        ESRCH);
  FAILS(probe(0), EDOM);
}

TEST(bad_filters) {
  const struct sock_filter allow = GIVE(SECCOMP_RET_ALLOW);
  FAILS(FILTER(0, LOAD(nr)), EINVAL);
  FAILS(FILTER(0, SKIP_UNLESS(0, 1), allow), EINVAL);
  FAILS(FILTER(0, BPF_STMT(BPF_JMP | BPF_JA, -1), allow), EINVAL);
  FAILS(FILTER(0, BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 64), allow), EINVAL);
  FAILS(FILTER(0, BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 2), allow), EINVAL);
  FAILS(FILTER(0, BPF_STMT(BPF_LD | BPF_B | BPF_ABS, 0), allow), EINVAL);
  FAILS(FILTER(0, BPF_STMT(BPF_ALU | BPF_DIV | BPF_K, 0), allow), EINVAL);
  FAILS(FILTER(0, BPF_STMT(BPF_ALU | BPF_MOD | BPF_K, 3), allow), EINVAL);
  FAILS(FILTER(0, BPF_STMT(BPF_ST, 16), allow), EINVAL);
  FAILS(FILTER(0, SKIP_UNLESS(0, 1), BPF_STMT(BPF_ST, 0), BPF_STMT(BPF_LD | BPF_MEM, 0), allow),
        EINVAL);
  FAILS(FILTER(1 << 20, allow), EINVAL);
  FAILS(syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, NULL), EFAULT);
  FAILS(syscall(SYS_seccomp, SECCOMP_GET_ACTION_AVAIL, 0, &(unsigned){0x10000}), EOPNOTSUPP);
  OK(syscall(SYS_seccomp, SECCOMP_GET_ACTION_AVAIL, 0, &(unsigned){SECCOMP_RET_KILL_PROCESS}));
  EXPECT_EQ(prctl(PR_GET_SECCOMP), 0);
}

TEST(total_length_is_limited) {
  static struct sock_filter code[BPF_MAXINSNS];
  for (int i = 0; i < BPF_MAXINSNS; i++) code[i] = (struct sock_filter)LOAD(nr);
  code[BPF_MAXINSNS - 1] = (struct sock_filter)GIVE(SECCOMP_RET_ALLOW);
  struct sock_fprog program = {BPF_MAXINSNS, code};
  int count = 0;
  while (MAY_FAIL(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program), ENOMEM))
    EXPECT_LT(count++, 8);
  EXPECT_EQ(count, 7);
}
