/* posix_spawn and its file actions, as one system call.
 *
 * These replace musl's. They share one file so that the linker takes all of them or none: the two
 * libraries store file actions differently. */
#include <spawn.h>

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "kernel.h"
#include "spawn_linux.h"

#define DEFAULT_SEARCH_PATH "/usr/local/bin:/bin:/usr/bin"

enum {
  INLINE_ACTIONS = 2,
  KERNEL_FLAGS = ABEL_SPAWN_RESETIDS | ABEL_SPAWN_SETPGROUP | ABEL_SPAWN_SETSIGDEF |
                 ABEL_SPAWN_SETSIGMASK | ABEL_SPAWN_SETSID,
};

/* What a posix_spawn_file_actions_t holds. Short lists are stored in place, because musl's malloc
 * has one lock, on which threads that spawn would meet. */
struct __attribute__((may_alias)) action_list {
  uint32_t count;
  struct abel_spawn_action* heap; /* all the actions, once there are too many for `in_place` */
  struct abel_spawn_action in_place[INLINE_ACTIONS];
};
_Static_assert(sizeof(struct action_list) <= sizeof(posix_spawn_file_actions_t), "list too large");

static const struct abel_spawn_action* actions_of(const struct action_list* list) {
  return list->heap ? list->heap : list->in_place;
}

static int append(posix_spawn_file_actions_t* actions, struct abel_spawn_action action) {
  struct action_list* list = (struct action_list*)actions;
  if (action.fd < 0 || action.source < 0) return EBADF;
  if (list->count < INLINE_ACTIONS) {
    list->in_place[list->count++] = action;
    return 0;
  }
  struct abel_spawn_action* grown = realloc(list->heap, (list->count + 1) * sizeof action);
  if (!grown) return ENOMEM;
  if (list->count == INLINE_ACTIONS) memcpy(grown, list->in_place, sizeof list->in_place);
  list->heap = grown;
  list->heap[list->count++] = action;
  return 0;
}

static int append_with_path(posix_spawn_file_actions_t* actions, struct abel_spawn_action action,
                            const char* path) {
  char* copy = strdup(path);
  if (!copy) return ENOMEM;
  action.path = copy;
  int error = append(actions, action);
  if (error) free(copy);
  return error;
}

int posix_spawn_file_actions_init(posix_spawn_file_actions_t* actions) {
  struct action_list* list = (struct action_list*)actions;
  list->count = 0;
  list->heap = NULL;
  return 0;
}

int posix_spawn_file_actions_destroy(posix_spawn_file_actions_t* actions) {
  struct action_list* list = (struct action_list*)actions;
  for (uint32_t index = 0; index < list->count; index++) free((char*)actions_of(list)[index].path);
  free(list->heap);
  return 0;
}

int posix_spawn_file_actions_addclose(posix_spawn_file_actions_t* actions, int fd) {
  return append(actions, (struct abel_spawn_action){.kind = ABEL_SPAWN_CLOSE, .fd = fd});
}

int posix_spawn_file_actions_adddup2(posix_spawn_file_actions_t* actions, int source, int fd) {
  return append(actions,
                (struct abel_spawn_action){.kind = ABEL_SPAWN_DUP2, .fd = fd, .source = source});
}

int posix_spawn_file_actions_addopen(posix_spawn_file_actions_t* restrict actions, int fd,
                                     const char* restrict path, int flags, mode_t mode) {
  struct abel_spawn_action action = {
      .kind = ABEL_SPAWN_OPEN, .fd = fd, .flags = flags, .mode = mode};
  return append_with_path(actions, action, path);
}

int posix_spawn_file_actions_addchdir_np(posix_spawn_file_actions_t* restrict actions,
                                         const char* restrict path) {
  return append_with_path(actions, (struct abel_spawn_action){.kind = ABEL_SPAWN_CHDIR}, path);
}

int posix_spawn_file_actions_addfchdir_np(posix_spawn_file_actions_t* actions, int fd) {
  return append(actions, (struct abel_spawn_action){.kind = ABEL_SPAWN_FCHDIR, .fd = fd});
}

static void copy_attributes(struct abel_spawn* request, const posix_spawnattr_t* attributes) {
  short flags;
  sigset_t signals; /* its first word is the kernel's set */
  posix_spawnattr_getflags(attributes, &flags);
  request->flags |= flags & KERNEL_FLAGS;
  posix_spawnattr_getpgroup(attributes, &request->process_group);
  posix_spawnattr_getsigmask(attributes, &signals);
  memcpy(&request->signal_mask, &signals, sizeof request->signal_mask);
  posix_spawnattr_getsigdefault(attributes, &signals);
  memcpy(&request->default_signals, &signals, sizeof request->default_signals);
}

static int spawn(pid_t* pid, struct abel_spawn request, const posix_spawn_file_actions_t* actions,
                 const posix_spawnattr_t* attributes) {
  if (actions) {
    const struct action_list* list = (const struct action_list*)actions;
    request.actions = actions_of(list);
    request.action_count = list->count;
  }
  if (attributes) copy_attributes(&request, attributes);

  long result = native_call(ABEL_SYS_spawn, (long)&request, 0, 0);
  if (result == -ENOSYS) result = abel_spawn_on_linux(&request);
  if (result < 0) return (int)-result;
  if (pid) *pid = (pid_t)result;
  return 0;
}

int posix_spawn(pid_t* restrict pid, const char* restrict path,
                const posix_spawn_file_actions_t* actions,
                const posix_spawnattr_t* restrict attributes, char* const* restrict argv,
                char* const* restrict envp) {
  struct abel_spawn request = {.path = path, .argv = argv, .envp = envp};
  return spawn(pid, request, actions, attributes);
}

/* Lists `name` in each of the directories, for ABEL_SPAWN_SEARCH, and returns the list's size.
 * `list` may be null. */
static size_t list_places(const char* directory, const char* name, char* list) {
  size_t name_size = strlen(name) + 1, size = 0;
  for (;; directory++) {
    size_t length = strcspn(directory, ":"), path_size = length + (length > 0) + name_size;
    if (path_size <= PATH_MAX) {
      if (list) {
        char* end = mempcpy(list + size, directory, length);
        if (length > 0) *end++ = '/';
        memcpy(end, name, name_size);
      }
      size += path_size;
    }
    directory += length;
    if (*directory == '\0') break;
  }
  if (list) list[size] = '\0';
  return size + 1;
}

int posix_spawnp(pid_t* restrict pid, const char* restrict name,
                 const posix_spawn_file_actions_t* actions,
                 const posix_spawnattr_t* restrict attributes, char* const* restrict argv,
                 char* const* restrict envp) {
  if (strchr(name, '/')) return posix_spawn(pid, name, actions, attributes, argv, envp);
  if (name[0] == '\0') return ENOENT;
  if (strlen(name) > NAME_MAX) return ENAMETOOLONG;
  const char* directories = getenv("PATH") ?: DEFAULT_SEARCH_PATH;
  char in_place[PATH_MAX];
  size_t size = list_places(directories, name, NULL);
  char* list = size <= sizeof in_place ? in_place : malloc(size);
  if (!list) return ENOMEM;
  list_places(directories, name, list);
  struct abel_spawn request = {
      .path = list, .argv = argv, .envp = envp, .flags = ABEL_SPAWN_SEARCH};
  int error = spawn(pid, request, actions, attributes);
  if (list != in_place) free(list);
  return error;
}
