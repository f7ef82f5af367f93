/* Capabilities: what each allows, and how they pass through setuid and execve. */
#include <linux/securebits.h>
#include <sched.h>
#include <sys/auxv.h>
#include <sys/fsuid.h>
#include <sys/shm.h>
#include <sys/sysmacros.h>
#include <sys/xattr.h>

#include "tests/runner/mounts.h"
#include "tests/runner/network.h"
#include "tests/runner/privileges.h"
#include "tests/test.h"

#define ATTRIBUTE "security.capability"

static int ambient(int request, int capability) {
  return prctl(PR_CAP_AMBIENT, request, capability, 0, 0);
}

static void expect_sets(long effective, long permitted) {
  EXPECT_EQ(own_capabilities().effective, effective);
  EXPECT_EQ(own_capabilities().permitted, permitted);
}

PROGRAM(expect_capabilities) {
  expect_sets(atol(arguments[0]), atol(arguments[1]));
  EXPECT_EQ(getauxval(AT_SECURE), atol(arguments[2]));
  EXPECT_EQ(prctl(PR_GET_KEEPCAPS), 0);
}

enum secrecy { OPEN, SECURE };
static void expect_program_gets(const char* path, long effective, long permitted, enum secrecy is) {
  IN_CHILD {
    OK(execv(path, COMMAND("expect_capabilities", FORMAT("%ld", effective),
                           FORMAT("%ld", permitted), FORMAT("%d", is))));
  }
}

static int grant(const char* path, bool effective, long permitted, long inheritable) {
  struct vfs_cap_data data = {VFS_CAP_REVISION_2 | effective, {{permitted, inheritable}}};
  return setxattr(path, ATTRIBUTE, &data, sizeof data, 0);
}

/* The file system that Linux boots with has no extended attributes. */
static void enter_tmpfs(void) {
  OK(unshare(CLONE_NEWNS));
  mount_tmpfs("memory", 0, NULL);
  OK(chdir("memory"));
}

static int change_root(void) { return chroot("."); }
static int give_away(void) { return chown("secret", OTHER_USER, -1); }
static int read_secret(void) { return open("secret", O_RDONLY); }
static int write_secret(void) { return open("secret", O_WRONLY); }
static int change_mode(void) { return chmod("secret", 0600); }
static int signal_root(void) { return kill(test_process, 0); }
static int change_user(void) { return setuid(OTHER_USER); }
static int change_group(void) { return setgid(OTHER_GROUP); }
static int drop_bound(void) { return prctl(PR_CAPBSET_DROP, CAP_KILL); }
static int bind_low_port(void) { return bind(inet_socket(SOCK_STREAM), LOOPBACK(777)); }
static int gain_priority(void) { return setpriority(PRIO_PROCESS, 0, -1); }
static int make_device(void) { return mknod("null", S_IFCHR | 0666, makedev(1, 3)); }
static int grant_to_file(void) { return grant("secret", false, CAP(KILL), 0); }
static int trust_file(void) { return setxattr("secret", "trusted.x", "", 0, 0); }
static int read_limit(void) { return prlimit(test_process, RLIMIT_CORE, NULL, &(struct rlimit){}); }
static int look_inside(void) { return open(FORMAT("/proc/%d/maps", test_process), O_RDONLY); }
static int segment;
static int read_segment(void) { return shmctl(segment, IPC_STAT, &(struct shmid_ds){}); }

TEST(each_allows_its_own_deed) {
  const struct {
    long needed;
    int (*attempt)(void);
    long stronger;
  } deeds[] = {
      {CAP(SYS_CHROOT), change_root, 0},
      {CAP(DAC_READ_SEARCH), read_secret, CAP(DAC_OVERRIDE)},
      {CAP(DAC_OVERRIDE), write_secret, 0},
      {CAP(FOWNER), change_mode, 0},
      {CAP(KILL), signal_root, 0},
      {CAP(SETUID), change_user, 0},
      {CAP(SETGID), change_group, 0},
      {CAP(SETPCAP), drop_bound, 0},
      {CAP(NET_BIND_SERVICE), bind_low_port, 0},
      {CAP(SYS_NICE), gain_priority, 0},
      {CAP(MKNOD), make_device, 0},
      {CAP(SETFCAP), grant_to_file, 0},
      {CAP(SYS_ADMIN), trust_file, 0},
      {CAP(SYS_RESOURCE), read_limit, 0},
      {CAP(SYS_PTRACE), look_inside, CAP(SYS_ADMIN) | CAP(PERFMON)},
      {CAP(IPC_OWNER), read_segment, 0},
      {CAP(CHOWN), give_away, 0},
  };
  enter_tmpfs();
  make_file("secret", "");
  OK(chmod("secret", 0600));
  OK(chmod(".", 0777));
  segment = OK(shmget(IPC_PRIVATE, PAGE, 0600));
  OK(shmat(segment, NULL, 0));
  OK(shmctl(segment, IPC_RMID, NULL));
  for (int i = 0; i < COUNT_OF(deeds); i++) {
    IN_CHILD {
      become_with(USER, ALL_CAPABILITIES & ~deeds[i].needed & ~deeds[i].stronger);
      if (deeds[i].attempt() != -1 || (errno != EPERM && errno != EACCES))
        FAIL("deed %d is not refused", i);
    }
    IN_CHILD {
      become_with(USER, deeds[i].needed);
      if (deeds[i].attempt() == -1) FAIL("deed %d: %s", i, strerror(errno));
    }
  }
}

TEST(can_only_be_given_up) {
  long two = CAP(KILL) | CAP(CHOWN);
  expect_sets(ALL_CAPABILITIES, ALL_CAPABILITIES);
  OK(set_capabilities(0, two, CAP(KILL)));
  FAILS(chroot("."), EPERM);
  FAILS(set_capabilities(CAP(MKNOD), two, 0), EPERM);
  FAILS(set_capabilities(0, two | CAP(MKNOD), 0), EPERM);
  FAILS(set_capabilities(0, two, CAP(MKNOD)), EPERM);
  OK(set_capabilities(CAP(CHOWN), two, two));
  EXPECT(strstr(contents("/proc/self/status"),
                "CapInh:\t0000000000000021\nCapPrm:\t0000000000000021\nCapEff:\t0000000000000001"));
}

TEST(follow_the_user_ids) {
  OK(seteuid(USER));
  expect_sets(0, ALL_CAPABILITIES);
  OK(seteuid(0));
  setfsuid(USER);
  EXPECT_EQ(own_capabilities().effective & (CAP(CHOWN) | CAP(KILL)), CAP(KILL));
  setfsuid(0);
  expect_sets(ALL_CAPABILITIES, ALL_CAPABILITIES);
  IN_CHILD {
    OK(prctl(PR_SET_KEEPCAPS, 1));
    become(USER);
    expect_sets(0, ALL_CAPABILITIES);
    expect_program_gets(own_program, 0, 0, OPEN);
  }
  become(USER);
  expect_sets(0, 0);
}

TEST(access_judges_the_real_user) {
  make_file("secret", "");
  OK(chmod("secret", 0));
  OK(set_capabilities(0, ALL_CAPABILITIES, 0));
  OK(access("secret", R_OK));
  FAILS(read_secret(), EACCES);
  OK(set_capabilities(ALL_CAPABILITIES, ALL_CAPABILITIES, 0));
  become_with(USER, CAP(DAC_OVERRIDE));
  FAILS(access("secret", R_OK), EACCES);
  OK(read_secret());
}

TEST(secure_bits) {
  int bits =
      SECBIT_NOROOT | SECBIT_NOROOT_LOCKED | SECBIT_NO_SETUID_FIXUP | SECBIT_KEEP_CAPS_LOCKED;
  OK(prctl(PR_SET_SECUREBITS, bits));
  EXPECT_EQ(prctl(PR_GET_SECUREBITS), bits);
  FAILS(prctl(PR_SET_SECUREBITS, bits & ~SECBIT_NOROOT), EPERM);
  FAILS(prctl(PR_SET_SECUREBITS, bits & ~SECBIT_NOROOT_LOCKED), EPERM);
  FAILS(prctl(PR_SET_SECUREBITS, bits | 1 << 20), EPERM);
  FAILS(prctl(PR_SET_KEEPCAPS, 1), EPERM);
  expect_program_gets(own_program, 0, 0, OPEN);
  become(USER);
  expect_sets(ALL_CAPABILITIES, ALL_CAPABILITIES);
}

TEST(bounding_set_binds_set_id_programs) {
  long rest = ALL_CAPABILITIES & ~CAP(KILL);
  copy_program("program", 0, 04755);
  OK(prctl(PR_CAPBSET_DROP, CAP_KILL));
  EXPECT_EQ(prctl(PR_CAPBSET_READ, CAP_KILL), 0);
  FAILS(prctl(PR_CAPBSET_DROP, 64), EINVAL);
  FAILS(set_capabilities(0, 0, CAP(KILL)), EPERM);
  expect_program_gets(own_program, rest, rest, OPEN);
  become(USER);
  expect_program_gets("program", rest, rest, SECURE);
}

TEST(ambient_set) {
  copy_program("program", OTHER_USER, 04755);
  become_with(USER, CAP(KILL));
  FAILS(ambient(PR_CAP_AMBIENT_RAISE, CAP_KILL), EPERM);
  OK(set_capabilities(0, CAP(KILL), CAP(KILL)));
  OK(ambient(PR_CAP_AMBIENT_RAISE, CAP_KILL));
  EXPECT_EQ(ambient(PR_CAP_AMBIENT_IS_SET, CAP_KILL), 1);
  expect_program_gets(own_program, CAP(KILL), CAP(KILL), OPEN);
  expect_program_gets("program", 0, 0, SECURE);
  OK(set_capabilities(0, CAP(KILL), 0));
  EXPECT_EQ(ambient(PR_CAP_AMBIENT_IS_SET, CAP_KILL), 0);
}

TEST(of_files) {
  enter_tmpfs();
  copy_program("program", 0, 0755);
  FAILS(setxattr("program", ATTRIBUTE, "junk", 4, 0), EINVAL);
  OK(grant("program", false, CAP(KILL), CAP(CHOWN) | CAP(MKNOD)));
  IN_CHILD {
    become_with(USER, CAP(CHOWN));
    OK(set_capabilities(0, 0, CAP(CHOWN)));
    expect_program_gets("program", 0, CAP(KILL) | CAP(CHOWN), SECURE);
  }
  OK(grant("program", true, CAP(KILL), 0));
  IN_CHILD {
    become(USER);
    expect_program_gets("program", CAP(KILL), CAP(KILL), SECURE);
    OK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0));
    expect_program_gets("program", 0, 0, SECURE);
  }
  mount_tmpfs("nosuid", MS_NOSUID, NULL);
  copy_program("nosuid/program", 0, 0755);
  OK(grant("nosuid/program", true, CAP(KILL), 0));
  IN_CHILD {
    become(USER);
    expect_program_gets("nosuid/program", 0, 0, OPEN);
  }
  OK(umount("nosuid"));
  OK(prctl(PR_CAPBSET_DROP, CAP_KILL));
  FAILS(execv("program", COMMAND("exit", "1")), EPERM);
}

TEST(changed_file_loses_them) {
  enter_tmpfs();
  int fd = open_with("file", "text");
  OK(grant("file", true, CAP(KILL), 0));
  PUT(fd, "x");
  FAILS(getxattr("file", ATTRIBUTE, NULL, 0), ENODATA);
  OK(grant("file", true, CAP(KILL), 0));
  OK(ftruncate(fd, 0));
  FAILS(getxattr("file", ATTRIBUTE, NULL, 0), ENODATA);
  OK(grant("file", true, CAP(KILL), 0));
  OK(fchown(fd, USER, -1));
  FAILS(getxattr("file", ATTRIBUTE, NULL, 0), ENODATA);
}

TEST(no_new_privileges_stops_root_regaining_them) {
  OK(set_capabilities(0, CAP(KILL), 0));
  expect_program_gets(own_program, ALL_CAPABILITIES, ALL_CAPABILITIES, OPEN);
  OK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0));
  expect_program_gets(own_program, CAP(KILL), CAP(KILL), OPEN);
}

TEST(weaker_process_cannot_look_into_a_stronger) {
  become_with(USER, CAP(KILL));
  OK(prctl(PR_SET_DUMPABLE, 1));
  IN_CHILD {
    OK(look_inside());
    OK(set_capabilities(0, 0, 0));
    FAILS(look_inside(), EACCES);
    FAILS(setpriority(PRIO_PROCESS, test_process, 1), EPERM);
  }
}
