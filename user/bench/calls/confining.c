/* Capabilities, seccomp filters, namespaces and mounts. */
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <stddef.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include <linux/audit.h>
#include <linux/capability.h>
#include <linux/filter.h>
#include <linux/seccomp.h>

#include "bench/calls/calls.h"

#define LOAD(field) BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, field))
#define GIVE(verdict) BPF_STMT(BPF_RET | BPF_K, verdict)
#define SKIP_IF(value) BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, value, 1, 0)
#define SKIP_UNLESS(value) BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, value, 0, 1)

static void toggle_capability(struct worker* self) {
  (void)self;
  struct __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3, 0};
  struct __user_cap_data_struct words[2];
  MUST(syscall(SYS_capget, &header, words));
  words[0].effective ^= 1 << CAP_LEASE;
  MUST(syscall(SYS_capset, &header, words));
}

/* As a container's does, it goes through a list of calls to refuse, here of numbers that nothing
 * has. Then it looks at the argument of getpgid. */
static void add_filter(struct worker* self) {
  enum { FIRST_UNUSED = 600 };
  const struct sock_filter start[] = {LOAD(arch), SKIP_IF(AUDIT_ARCH_X86_64),
                                      GIVE(SECCOMP_RET_KILL_PROCESS), LOAD(nr)};
  const struct sock_filter end[] = {SKIP_IF(SYS_getpgid),   GIVE(SECCOMP_RET_ALLOW),
                                    LOAD(args[0]),          SKIP_IF(0),
                                    GIVE(SECCOMP_RET_TRAP), GIVE(SECCOMP_RET_ALLOW)};
  struct sock_filter code[BPF_MAXINSNS];
  size_t count = 0, room = BPF_MAXINSNS - sizeof end / sizeof *end;
  for (size_t at = 0; at < sizeof start / sizeof *start; at++) code[count++] = start[at];
  for (long rule = 0; rule < (long)self->size && count + 2 <= room; rule++) {
    code[count++] = (struct sock_filter)SKIP_UNLESS(FIRST_UNUSED + rule);
    code[count++] = (struct sock_filter)GIVE(SECCOMP_RET_TRAP);
  }
  for (size_t at = 0; at < sizeof end / sizeof *end; at++) code[count++] = end[at];
  MUST(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0));
  MUST(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){count, code}));
}

static void call_getppid(struct worker* self) {
  (void)self;
  MUST(getppid());
}

static void call_getpgid(struct worker* self) {
  (void)self;
  MUST(getpgid(0));
}

static void fork_and_filter(struct worker* self) {
  pid_t child = MUST(fork());
  if (child == 0) {
    add_filter(self);
    _exit(EXIT_SUCCESS);
  }
  wait_for(child);
}

static void clone_and_wait(long flags) {
  pid_t child = (pid_t)MUST(syscall(SYS_clone, flags | SIGCHLD, 0, 0, 0, 0));
  if (child == 0) _exit(EXIT_SUCCESS);
  wait_for(child);
}

static void start_container(struct worker* self) {
  (void)self;
  clone_and_wait(CLONE_NEWNS | CLONE_NEWUTS | CLONE_NEWIPC | CLONE_NEWPID);
}

static void start_init(struct worker* self) {
  (void)self;
  clone_and_wait(CLONE_NEWPID);
}

static void unshare_names(struct worker* self) {
  (void)self;
  MUST(unshare(CLONE_NEWUTS));
}

static void unshare_mounts(struct worker* self) {
  (void)self;
  MUST(unshare(CLONE_NEWNS));
}

static void open_namespace(struct worker* self) {
  self->fds[0] = MUST(open("/proc/self/ns/uts", O_RDONLY));
}

static void join_namespace(struct worker* self) { MUST(setns(self->fds[0], 0)); }

const struct mode confining_modes[] = {
    {"capset", "capget + capset", .operate = toggle_capability},
    {"filtered", "getppid, under a filter of N rules", .size = 50, .prepare = add_filter,
     .operate = call_getppid},
    {"filtered-argument", "getpgid, whose argument that filter reads", .size = 50,
     .prepare = add_filter, .operate = call_getpgid},
    {"filter-new", "fork + add that filter + exit + wait", .size = 50, .operate = fork_and_filter},
    {"unshare-uts", "unshare the host's name", .operate = unshare_names},
    {"unshare-mounts", "unshare the mounts", .operate = unshare_mounts},
    {"setns", "setns, for the host's name", .prepare = open_namespace, .operate = join_namespace},
    {"fork-init", "fork into a new PID namespace + exit + wait", .operate = start_init},
    {"container", "the same, with all four kinds of namespace", .operate = start_container},
    {0},
};
