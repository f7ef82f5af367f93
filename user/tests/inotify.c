/* inotify. */
#include <sys/epoll.h>
#include <sys/inotify.h>
#include <sys/sendfile.h>
#include <sys/xattr.h>

#include "tests/runner/mounts.h"
#include "tests/runner/proc.h"
#include "tests/test.h"

#define LIMIT(name) "/proc/sys/fs/inotify/" name
#define EXPECT_EVENTS(text) EXPECT_TEXT(take_events(), text)

enum { EXCHANGE = 2, NAME_EVENTS = IN_CREATE | IN_DELETE | IN_MOVE };

static int watcher = -1;

static int watch(const char* path, uint32_t mask) {
  if (watcher < 0) watcher = OK(inotify_init1(IN_NONBLOCK));
  return OK(inotify_add_watch(watcher, path, mask));
}

static const char* event_name(uint32_t mask) {
  static const char* const names[] = {"access", "modify",  "attrib",   "written", "closed", "open",
                                      "from",   "to",      "create",   "delete",  "gone",   "moved",
                                      "?",      "unmount", "overflow", "ignored"};
  mask &= ~IN_ISDIR;
  EXPECT_EQ(__builtin_popcount(mask), 1);
  return names[__builtin_ctz(mask)];
}

/* All that are queued, each as "1:create:name", with a slash after that of a directory. */
static const char* take_events(void) {
  static char text[2000];
  _Alignas(struct inotify_event) char bytes[4096];
  long size = read(watcher, bytes, sizeof bytes);
  if (size < 0) FAILS(size, EAGAIN);
  char* end = text;
  *end = 0;
  for (char* at = bytes; at < bytes + size;) {
    struct inotify_event* event = (struct inotify_event*)at;
    EXPECT_EQ(event->len, event->len ? roundup(strlen(event->name) + 1, sizeof *event) : 0);
    EXPECT_EQ(event->cookie != 0, (event->mask & IN_MOVE) != 0);
    end += sprintf(end, "%s%d:%s%s%s%s", end == text ? "" : " ", event->wd, event_name(event->mask),
                   event->len ? ":" : "", event->len ? event->name : "",
                   event->mask & IN_ISDIR ? "/" : "");
    at += sizeof *event + event->len;
  }
  return text;
}

static void await_event(void) { EXPECT_EQ(poll(&(struct pollfd){watcher, POLLIN, 0}, 1, -1), 1); }

TEST(life_of_a_file) {
  watch(".", IN_ALL_EVENTS);
  int fd = OK(open("a", O_RDWR | O_CREAT | O_TRUNC, 0644));
  EXPECT_EVENTS("1:create:a 1:open:a");
  PUT(fd, "x");
  PUT(fd, "y");
  EXPECT_EQ(write(fd, "", 0), 0);
  EXPECT_TEXT(take(fd, 1), "");
  EXPECT_EVENTS("1:modify:a");
  EXPECT_EQ(pread(fd, &(char){0}, 1, 0), 1);
  OK(close(OK(dup(fd))));
  EXPECT_EVENTS("1:access:a");
  OK(close(fd));
  OK(close(OK(open("a", O_RDONLY))));
  OK(close(OK(open("a", O_PATH))));
  EXPECT_EVENTS("1:written:a 1:open:a 1:closed:a");
  OK(close(OK(open("a", O_WRONLY | O_TRUNC))));
  OK(unlink("a"));
  EXPECT_EVENTS("1:open:a 1:modify:a 1:written:a 1:delete:a");
}

TEST(files_that_were_open_already) {
  enum { MANY = 1500 };
  for (int i = 0; i < MANY; i++) OK(mknod(FORMAT("%d", i), S_IFREG | 0644, 0));
  int fd = open_with("a", "text");
  watch(".", IN_CREATE);
  int later = open_with("b", "text");
  watch(".", IN_MODIFY | IN_CLOSE);
  PUT(fd, "x");
  PUT(later, "x");
  OK(close(fd));
  EXPECT_EVENTS("1:create:b 1:modify:a 1:modify:b 1:written:a");
  for (int i = 0; i < MANY; i++) {
    OK(truncate(FORMAT("%d", i), 1));
    EXPECT_EVENTS(FORMAT("1:modify:%d", i));
  }
}

TEST(changes_of_attributes_and_size) {
  enter_new_tmpfs();
  int fd = open_with("a", "text"), other = open_with("/dev/shm/other", "more");
  OK(unlink("/dev/shm/other"));
  watch(".", IN_ALL_EVENTS);
  watch("a", IN_ALL_EVENTS);
#define GIVES(call, event) (OK(call), EXPECT_EVENTS("1:" event ":a 2:" event))
  GIVES(chmod("a", 0600), "attrib");
  GIVES(fchown(fd, USER, -1), "attrib");
  GIVES(utimensat(AT_FDCWD, "a", NULL, 0), "attrib");
  GIVES(futimens(fd, (struct timespec[]){{1, 0}, {0, UTIME_OMIT}}), "access");
  GIVES(futimens(fd, (struct timespec[]){{0, UTIME_OMIT}, {1, 0}}), "modify");
  GIVES(setxattr("a", "user.a", "x", 1, 0), "attrib");
  GIVES(fremovexattr(fd, "user.a"), "attrib");
  GIVES(truncate("a", 9), "modify");
  GIVES(ftruncate(fd, 8), "modify");
  GIVES(sendfile(other, fd, NULL, 2), "access");
  GIVES(sendfile(fd, other, &(off_t){0}, 2), "modify");
  OK(chown("a", -1, -1));
  STAT("a");
  EXPECT_EVENTS("");
}

TEST(names) {
  make_file("a", "");
  watch(".", IN_ALL_EVENTS);
  watch("a", IN_ALL_EVENTS);
  OK(link("a", "b"));
  OK(symlink("a", repeated('l', 16)));
  OK(mkdir("d", 0755));
  OK(mkfifo("f", 0644));
  EXPECT_EVENTS("2:attrib 1:create:b 1:create:llllllllllllllll 1:create:d/ 1:create:f");
  FAILS(mkdir("d", 0755), EEXIST);
  OK(rename("a", "b"));
  EXPECT_EVENTS("");
  OK(unlink("b"));
  OK(rmdir("d"));
  EXPECT_EVENTS("2:attrib 1:delete:b 1:delete:d/");
}

TEST(moves) {
  OK(mkdir("d", 0755));
  make_file("a", "");
  make_file("d/b", "");
  watch(".", IN_ALL_EVENTS);
  watch("d", IN_ALL_EVENTS);
  watch("a", IN_ALL_EVENTS);
  watch("d/b", IN_ALL_EVENTS);
  OK(rename_with("a", "d/b", EXCHANGE));
  EXPECT_EVENTS("1:from:a 2:to:b 3:moved 2:from:b 1:to:a 4:moved");
  OK(rename("d/b", "a"));
  EXPECT_EVENTS("2:from:b 1:to:a 4:attrib 3:moved 4:gone 4:ignored");
  OK(rename("d", "e"));
  EXPECT_EVENTS("1:from:d/ 1:to:e/ 2:moved");
}

TEST(cookies) {
  make_file("a", "");
  watch(".", IN_MOVE);
  OK(rename("a", "b"));
  OK(rename("b", "a"));
  struct inotify_event seen[8]; /* each name takes the room of another */
  EXPECT_EQ(read(watcher, seen, sizeof seen), sizeof seen);
  EXPECT_EQ(seen[0].cookie, seen[2].cookie);
  EXPECT_EQ(seen[4].cookie, seen[6].cookie);
  EXPECT_NE(seen[0].cookie, seen[4].cookie);
}

TEST(a_file_follows_its_name) {
  OK(mkdir("d", 0755));
  int fd = open_with("a", "");
  watch("d", IN_MODIFY);
  OK(link("a", "d/link"));
  PUT(fd, "x");
  EXPECT_EVENTS("");
  PUT(OK(open("d/link", O_WRONLY)), "x");
  OK(rename("a", "d/b"));
  PUT(fd, "x");
  OK(rename("d/b", "a"));
  PUT(fd, "x");
  EXPECT_EVENTS("1:modify:link 1:modify:b");
}

TEST(directories) {
  OK(mkdir("d", 0755));
  watch(".", IN_ALL_EVENTS);
  watch("d", IN_ALL_EVENTS);
  DIR* directory = open_directory("d");
  EXPECT(readdir(directory));
  OK(closedir(directory));
  EXPECT_EVENTS("1:open:d/ 2:open/ 1:access:d/ 2:access/ 1:closed:d/ 2:closed/");
  OK(rmdir("d"));
  EXPECT_EVENTS("2:gone 2:ignored 1:delete:d/");
}

TEST(deletion_waits_for_the_last_close) {
  make_file("a", "");
  int fd = open_with("b", "");
  watch("a", IN_ALL_EVENTS);
  watch("b", IN_ALL_EVENTS);
  OK(unlink("a"));
  OK(unlink("b"));
  PUT(fd, "x");
  EXPECT_EVENTS("1:attrib 1:gone 1:ignored 2:attrib 2:modify");
  OK(close(fd));
  EXPECT_EVENTS("2:written 2:gone 2:ignored");
  FAILS(inotify_rm_watch(watcher, 2), EINVAL);
}

TEST(deletion_waits_for_a_mapping) {
  int fd = open_with("a", "text");
  char* mapped = map_file(fd, PAGE, MAP_SHARED);
  OK(close(fd));
  watch("a", IN_DELETE_SELF);
  OK(unlink("a"));
  EXPECT_EVENTS("");
  OK(munmap(mapped, PAGE));
  await_event();
  EXPECT(strstr(take_events(), "1:gone"));
}

TEST(the_last_close_may_be_a_childs) {
  watch(".", IN_CLOSE);
  int fd = open_with("a", "");
  CHILD(child) { sleep_for_ever(); }
  OK(close(fd));
  EXPECT_EVENTS("");
  kill_and_reap(child);
  EXPECT_EVENTS("1:written:a");
}

TEST(fifos) {
  OK(mkfifo("f", 0644));
  watch("f", IN_ALL_EVENTS);
  int fd = OK(open("f", O_RDWR));
  PUT(fd, "x");
  EXPECT_TEXT(take(fd, 1), "x");
  OK(close(fd));
  EXPECT_EVENTS("1:open 1:modify 1:access 1:written");
}

TEST(options) {
  int fd = open_with("a", "");
  OK(symlink("a", "l"));
  EXPECT_EQ(watch("l", IN_ATTRIB), watch("a", IN_MODIFY));
  EXPECT_EQ(watch("l", IN_ATTRIB | IN_DONT_FOLLOW | IN_ONESHOT), 2);
  OK(chmod("a", 0600));
  EXPECT_EVENTS("");
  watch("a", IN_ATTRIB | IN_MASK_ADD);
  FAILS(inotify_add_watch(watcher, "a", IN_OPEN | IN_MASK_CREATE), EEXIST);
  OK(chmod("a", 0600));
  PUT(fd, "x");
  OK(lchown("l", USER, -1));
  OK(lchown("l", USER, -1));
  OK(inotify_rm_watch(watcher, 1));
  PUT(fd, "x");
  EXPECT_EVENTS("1:attrib 1:modify 2:attrib 2:ignored 1:ignored");

  EXPECT_EQ(watch(".", IN_MODIFY | IN_ONLYDIR), 3);
  OK(unlink("a"));
  PUT(fd, "x");
  EXPECT_EVENTS("3:modify:a");
  watch(".", IN_MODIFY | IN_EXCL_UNLINK);
  PUT(fd, "x");
  EXPECT_EVENTS("");
}

TEST(errors) {
  make_file("a", "");
  watch(".", IN_CREATE);
  FAILS(inotify_init1(1), EINVAL);
  FAILS(inotify_add_watch(watcher, "a", 0), EINVAL);
  FAILS(inotify_add_watch(watcher, "a", IN_OPEN | 0x1000), EINVAL);
  FAILS(inotify_add_watch(watcher, "a", IN_OPEN | IN_MASK_ADD | IN_MASK_CREATE), EINVAL);
  FAILS(inotify_add_watch(watcher, "a", IN_OPEN | IN_ONLYDIR), ENOTDIR);
  FAILS(inotify_add_watch(watcher, "b", IN_OPEN), ENOENT);
  FAILS(inotify_add_watch(watcher, KERNEL_ADDRESS, IN_OPEN), EFAULT);
  FAILS(inotify_add_watch(CLOSED_FD, "a", IN_OPEN), EBADF);
  FAILS(inotify_add_watch(STDOUT_FILENO, "a", IN_OPEN), EINVAL);
  FAILS(inotify_rm_watch(watcher, 2), EINVAL);
  FAILS(write(watcher, "x", 1), EBADF);
  make_file("b", "");
  FAILS(read(watcher, (char[20]){0}, 20), EINVAL);
  EXPECT_EVENTS("1:create:b");
  OK(chmod("a", 0600));
  become(USER);
  FAILS(inotify_add_watch(watcher, "a", IN_OPEN), EACCES);
}

TEST(waiting) {
  watch(".", IN_CREATE);
  int poller = OK(epoll_create1(0)), queued;
  OK(epoll_ctl(poller, EPOLL_CTL_ADD, watcher, &(struct epoll_event){.events = EPOLLIN}));
  EXPECT_EQ(ready_events(watcher), 0);
  OK(fcntl(watcher, F_SETFL, 0));
  CHILD(child) {
    await_state(getppid(), 'S');
    make_file("a", "");
  }
  EXPECT_EVENTS("1:create:a");
  EXPECT_EXIT(child, 0);
  make_file("b", "");
  EXPECT_EQ(epoll_wait(poller, &(struct epoll_event){0}, 1, 0), 1);
  OK(ioctl(watcher, FIONREAD, &queued));
  EXPECT_EQ(queued, 2 * sizeof(struct inotify_event));
}

TEST(signals) {
  watch(".", IN_CREATE);
  count_signal(SIGRTMIN, 0);
  OK(fcntl(watcher, F_SETOWN, getpid()));
  OK(fcntl(watcher, F_SETSIG, SIGRTMIN));
  OK(fcntl(watcher, F_SETFL, O_ASYNC));
  make_file("a", "");
  EXPECT_EQ(deliveries[SIGRTMIN], 1);
  EXPECT_EQ(last_delivery.si_code, POLL_IN);
  EXPECT_EQ(last_delivery.si_fd, watcher);
}

TEST(shown_in_proc) {
  watch(".", IN_CREATE | IN_ONESHOT);
  EXPECT_TEXT(link_target(FORMAT("/proc/self/fd/%d", watcher)), "anon_inode:inotify");
  const char* details = contents(FORMAT("/proc/self/fdinfo/%d", watcher));
  EXPECT(strstr(details, FORMAT("inotify wd:1 ino:%lx sdev:", STAT(".").st_ino)));
  EXPECT(strstr(details, " mask:80000100 "));
}

TEST(overflow) {
  WITH_SETTING(LIMIT("max_queued_events"), "2") { watch(".", IN_CREATE); }
  for (int i = 0; i < 5; i++) make_file(FORMAT("%d", i), "");
  EXPECT_EVENTS("1:create:0 1:create:1 -1:overflow");
  make_file("a", "");
  EXPECT_EVENTS("1:create:a");
}

TEST(limits_for_each_user) {
  for (int i = 0; i < 3; i++) make_file(FORMAT("%d", i), "");
  WITH_SETTING(LIMIT("max_user_watches"), "2")
  WITH_SETTING(LIMIT("max_user_instances"), "2") IN_CHILD {
    become(OTHER_USER);
    watch("0", IN_OPEN);
    int second = OK(inotify_init());
    FAILS(inotify_init(), EMFILE);
    OK(inotify_add_watch(second, "1", IN_OPEN));
    FAILS(inotify_add_watch(watcher, "2", IN_OPEN), ENOSPC);
    watch("0", IN_CLOSE);
    OK(close(second));
    watch("2", IN_OPEN);
    OK(inotify_init());
  }
}

TEST(unmounting) {
  mount_tmpfs("m", 0, "");
  make_file("m/a", "");
  watch("m/a", IN_OPEN);
  OK(umount("m"));
  EXPECT_EVENTS("1:unmount 1:ignored");
  mount_tmpfs("m", 0, "");
  watch("m", IN_OPEN);
  OK(umount2("m", MNT_DETACH));
  await_event();
  EXPECT(strstr(take_events(), "2:unmount"));
}

static void toggle_name(int index) {
  for (int i = 0; i < 1000; i++) {
    if (index % 2) MAY_FAIL(unlink("a"), ENOENT);
    if (index % 2 == 0) MAY_FAIL(mknod("a", S_IFREG, 0), EEXIST);
  }
}

TEST(events_come_in_the_order_of_the_changes) {
  watch(".", NAME_EVENTS);
  run_threads(4, toggle_name);
  bool is_there = false;
  for (struct inotify_event seen[2]; read(watcher, seen, sizeof seen) > 0; is_there = !is_there)
    EXPECT_EQ(seen->mask, is_there ? IN_DELETE : IN_CREATE);
  EXPECT_EQ(is_there, exists("a"));
}

static void come_and_go(int index) {
  for (int i = 0; i < 40; i++) {
    int own = OK(inotify_init()), fd = OK(open("a", O_RDWR | O_CREAT, 0644));
    MAY_FAIL(inotify_add_watch(index % 2 ? own : watcher, "a", IN_ALL_EVENTS), ENOENT);
    PUT(fd, "x");
    MAY_FAIL(unlink("a"), ENOENT);
    MAY_FAIL(inotify_rm_watch(watcher, i + 2), EINVAL);
    OK(close(fd));
    if (i % 20 == 0) OK(inotify_add_watch(own, ".", IN_ALL_EVENTS));
    OK(close(own));
  }
}

TEST(watches_race_with_deletion) {
  watch(".", IN_ATTRIB);
  run_threads(4, come_and_go);
}
