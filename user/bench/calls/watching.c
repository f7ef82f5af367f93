/* Watches, leases, handles and restricted walks. */
#include <linux/openat2.h>
#include <stdio.h>
#include <sys/inotify.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "bench/calls/calls.h"

/* fds[0] is a file of the worker's own, and fds[1] an inotify instance. */
static void make_watcher(struct worker* self) {
  self->fds[0] = create_file(self->name, 0);
  self->fds[1] = MUST(inotify_init1(IN_NONBLOCK));
}

static void watch_directory(struct worker* self) {
  make_watcher(self);
  MUST(inotify_add_watch(self->fds[1], ".", IN_ALL_EVENTS));
}

static void take_events(struct worker* self) {
  char events[1024];
  MUST(read(self->fds[1], events, sizeof events));
}

static void write_watched(struct worker* self) {
  MUST(pwrite(self->fds[0], "x", 1, 0));
  take_events(self);
}

static void create_watched(struct worker* self) {
  MUST(close(create_file(self->other_name, 0)));
  MUST(unlink(self->other_name));
  take_events(self);
}

static void rename_watched(struct worker* self) {
  MUST(rename(self->name, self->other_name));
  MUST(rename(self->other_name, self->name));
  take_events(self);
}

static void add_and_remove_watch(struct worker* self) {
  int watch = MUST(inotify_add_watch(self->fds[1], self->name, IN_ALL_EVENTS));
  MUST(inotify_rm_watch(self->fds[1], watch));
  take_events(self);
}

static void take_and_release_lease(struct worker* self) {
  MUST(fcntl(self->fds[0], F_SETLEASE, F_WRLCK));
  MUST(fcntl(self->fds[0], F_SETLEASE, F_UNLCK));
}

static void make_nested_file(struct worker* self) {
  char* path;
  MUST(mkdir(self->name, 0700));
  MUST(asprintf(&path, "%s/file", self->name));
  MUST(close(create_file(self->state = path, 0)));
}

static void open_beneath(struct worker* self) {
  struct open_how how = {.resolve = RESOLVE_BENEATH};
  int fd = MUST(syscall(SYS_openat2, AT_FDCWD, self->state, &how, sizeof how));
  MUST(close(fd));
}

/* Linux's ramfs has no handles. fds[0] is the root of a tmpfs that is mounted nowhere. */
static void make_file_in_tmpfs(struct worker* self) {
  MUST(mkdir(self->name, 0700));
  MUST(mount("none", self->name, "tmpfs", 0, NULL));
  self->fds[0] = MUST(open(self->name, O_RDONLY | O_DIRECTORY));
  MUST(umount2(self->name, MNT_DETACH));
  MUST(close(MUST(openat(self->fds[0], "file", O_WRONLY | O_CREAT, 0600))));
}

static void open_by_handle(struct worker* self) {
  _Alignas(struct file_handle) char bytes[sizeof(struct file_handle) + MAX_HANDLE_SZ];
  struct file_handle* handle = (struct file_handle*)bytes;
  handle->handle_bytes = MAX_HANDLE_SZ;
  MUST(name_to_handle_at(self->fds[0], "file", handle, &(int){0}, 0));
  int fd = MUST(open_by_handle_at(self->fds[0], handle, O_RDONLY));
  MUST(close(fd));
}

const struct mode watching_modes[] = {
    {"watch", "add a watch, remove it, and read the event", .prepare = make_watcher,
     .operate = add_and_remove_watch},
    {"watched-write", "pwrite in a watched directory, and read the event",
     .prepare = watch_directory, .operate = write_watched},
    {"watched-create", "create + close + unlink there, and read the events",
     .prepare = watch_directory, .operate = create_watched},
    {"watched-rename", "rename there and back, and read the events", .prepare = watch_directory,
     .operate = rename_watched},
    {"lease", "take a lease and release it", .prepare = make_watcher,
     .operate = take_and_release_lease},
    {"open-beneath", "openat2 of two names with RESOLVE_BENEATH + close",
     .prepare = make_nested_file, .operate = open_beneath},
    {"handle", "name_to_handle_at + open_by_handle_at + close", .prepare = make_file_in_tmpfs,
     .operate = open_by_handle},
    {0},
};
