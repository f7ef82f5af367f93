/* The flags and requests of seccomp, setns and the newer mount calls. */
#include <fcntl.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/stat.h>

#include <linux/filter.h>
#include <linux/mount.h>
#include <linux/seccomp.h>

#include "flags/probe.h"

static struct sock_fprog allow_all = {
    1, (struct sock_filter[]){BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)}};

FAMILY(seccomp, "seccomp", "linux/seccomp.h", "SECCOMP_FILTER_FLAG_.*") {
  long needed = x == SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV ? SECCOMP_FILTER_FLAG_NEW_LISTENER : 0;
  return CALL(seccomp, SECCOMP_SET_MODE_FILTER, x | needed, &allow_all);
}

FAMILY(verdict, "seccomp: verdicts", "linux/seccomp.h", "SECCOMP_RET_(?!ACTION|DATA).*") {
  return CALL(seccomp, SECCOMP_GET_ACTION_AVAIL, 0, &(unsigned){x});
}

FAMILY(secure_bits, "prctl: secure bits", "linux/securebits.h", "SECBIT_(?!EXEC_|.*_LOCKED).*") {
  return CALL(prctl, PR_SET_SECUREBITS, x);
}

FAMILY(setns, "setns", "linux/sched.h", "CLONE_NEW(NS|UTS|IPC|PID)") {
  return CALL(setns, MUST(CALL(pidfd_open, getpid())), x);
}

static long new_file_system(void) {
  long setup = MUST(CALL(fsopen, "tmpfs"));
  MUST(CALL(fsconfig, setup, FSCONFIG_CMD_CREATE));
  return setup;
}

FAMILY(fspick, "fspick", "linux/mount.h", "FSPICK_.*") { return CALL(fspick, AT_FDCWD, "/", x); }

FAMILY(open_tree, "open_tree", "linux/mount.h", "OPEN_TREE_CLONE") {
  return CALL(open_tree, AT_FDCWD, ".", x);
}

FAMILY(mount_attributes, "fsmount mount_setattr", "linux/mount.h", "MOUNT_ATTR_(?!_|SIZE).*") {
  return CALL(fsmount, new_file_system(), 0, x);
}

FAMILY(move_mount, "move_mount", "linux/mount.h", "MOVE_MOUNT_(?!_|BENEATH).*") {
  MUST(unshare(CLONE_NEWNS));
  MUST(mkdir("target", 0755));
  return CALL(move_mount, MUST(CALL(fsmount, new_file_system())), ".", AT_FDCWD, "target", x);
}
