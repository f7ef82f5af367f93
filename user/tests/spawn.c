/* posix_spawn: one system call on Abel, and the library's own vfork and exec on Linux. */
#include <spawn.h>

#include "tests/test.h"

static posix_spawn_file_actions_t actions;
static posix_spawnattr_t attributes;

static int try_to_spawn(const char* path) {
  return posix_spawn(NULL, path, &actions, &attributes, COMMAND("exit", "0"), environ);
}

static void spawn_and_wait(char** argv) {
  pid_t child;
  RETURNS(posix_spawn(&child, argv[0], &actions, &attributes, argv, (char*[]){"X=1", NULL}), 0);
  EXPECT_EXIT(child, 0);
}

TEST(arguments_and_environment) {
  spawn_and_wait(COMMAND("echo", "a", ""));
  EXPECT_TEXT(contents("echo"), "a||X=1|");
}

TEST(searches_path) {
  pid_t child;
  OK(symlink(own_program, "found"));
  OK(setenv("PATH", "/missing:.", true));
  RETURNS(posix_spawnp(&child, "found", NULL, NULL, COMMAND("exit", "4"), environ), 0);
  EXPECT_EXIT(child, 4);
  RETURNS(posix_spawnp(&child, "missing", NULL, NULL, COMMAND("exit", "4"), environ), ENOENT);
}

PROGRAM(check_descriptors) {
  FAILS(fcntl(3, F_GETFD), EBADF);
  FAILS(fcntl(4, F_GETFD), EBADF);
  EXPECT_EQ(fcntl(5, F_GETFD), 0);
  EXPECT_TEXT(take(20, 2), "ab");
  PUT(STDOUT_FILENO, "output");
}

TEST(file_actions_run_in_order) {
  int fd = open_with("file", "abcd");
  OK(open("file", O_RDONLY | O_CLOEXEC));
  int kept = OK(open("file", O_RDONLY | O_CLOEXEC));
  OK(mkdir("directory", 0755));
  RETURNS(posix_spawn_file_actions_adddup2(&actions, fd, 20), 0);
  RETURNS(posix_spawn_file_actions_addclose(&actions, fd), 0);
  RETURNS(posix_spawn_file_actions_addclose(&actions, CLOSED_FD), 0);
  RETURNS(posix_spawn_file_actions_adddup2(&actions, kept, kept), 0);
  RETURNS(posix_spawn_file_actions_addchdir_np(&actions, "directory"), 0);
  RETURNS(posix_spawn_file_actions_addopen(&actions, 1, "log", O_WRONLY | O_CREAT, 0666), 0);
  spawn_and_wait(COMMAND("check_descriptors"));
  EXPECT_TEXT(contents("directory/log"), "output");
  EXPECT_EQ(STAT("directory/log").st_mode, S_IFREG | 0644);
  EXPECT_TEXT(take(fd, 10), "cd");
  EXPECT_EQ(fcntl(kept, F_GETFD), FD_CLOEXEC);
}

TEST(path_is_resolved_after_actions) {
  OK(mkdir("directory", 0755));
  OK(symlink(own_program, "directory/program"));
  RETURNS(posix_spawn_file_actions_addfchdir_np(&actions, OK(open("directory", O_RDONLY))), 0);
  RETURNS(try_to_spawn("program"), 0);
  EXPECT_EXIT(-1, 0);
}

TEST(failure_leaves_no_child) {
  make_file("text", "text");
  RETURNS(try_to_spawn("missing"), ENOENT);
  RETURNS(try_to_spawn("text"), EACCES);
  OK(chmod("text", 0755));
  RETURNS(try_to_spawn("text"), ENOEXEC);
  RETURNS(posix_spawn_file_actions_adddup2(&actions, CLOSED_FD, 1), 0);
  RETURNS(try_to_spawn(own_program), EBADF);
  FAILS(wait(NULL), ECHILD);
}

PROGRAM(check_signals) {
  EXPECT(is_blocked(SIGUSR1) && !is_blocked(SIGUSR2));
  EXPECT(signal(SIGINT, SIG_DFL) == SIG_DFL);
  EXPECT(signal(SIGQUIT, SIG_DFL) == SIG_IGN);
  EXPECT(signal(SIGTERM, SIG_DFL) == SIG_DFL);
}

TEST(signal_attributes) {
  block(SIGUSR2);
  set_handler(SIGINT, SIG_IGN, 0);
  set_handler(SIGQUIT, SIG_IGN, 0);
  count_signal(SIGTERM, 0);
  RETURNS(posix_spawnattr_setsigmask(&attributes, SIGNALS(SIGUSR1)), 0);
  RETURNS(posix_spawnattr_setsigdefault(&attributes, SIGNALS(SIGINT)), 0);
  RETURNS(posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF), 0);
  spawn_and_wait(COMMAND("check_signals"));
}

PROGRAM(check_leads) {
  EXPECT_EQ(getpgrp(), getpid());
  EXPECT_EQ(getsid(0) == getpid(), strcmp(arguments[0], "session") == 0);
}

TEST(group_and_session) {
  RETURNS(posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID), 0);
  spawn_and_wait(COMMAND("check_leads", "session"));
  RETURNS(posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP), 0);
  spawn_and_wait(COMMAND("check_leads", "group"));
  RETURNS(posix_spawnattr_setpgroup(&attributes, INT_MAX), 0);
  RETURNS(try_to_spawn(own_program), EPERM);
}

TEST(ids_are_reset_before_actions) {
  OK(setresuid(USER, 0, 0));
  RETURNS(posix_spawnattr_setflags(&attributes, POSIX_SPAWN_RESETIDS), 0);
  RETURNS(posix_spawn_file_actions_addopen(&actions, 1, "log", O_WRONLY | O_CREAT, 0666), 0);
  spawn_and_wait(COMMAND("exit", "0"));
  EXPECT_EQ(STAT("log").st_uid, USER);
  EXPECT_EQ(geteuid(), 0);
}
