#include "tests/runner/privileges.h"

#include <sys/sendfile.h>

#include "tests/test.h"

static struct __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3, 0};

struct capabilities own_capabilities(void) {
  struct __user_cap_data_struct words[2];
  OK(syscall(SYS_capget, &header, words));
  return (struct capabilities){words[0].effective | (long)words[1].effective << 32,
                               words[0].permitted | (long)words[1].permitted << 32,
                               words[0].inheritable | (long)words[1].inheritable << 32};
}

int set_capabilities(long effective, long permitted, long inheritable) {
  struct __user_cap_data_struct words[] = {{effective, permitted, inheritable},
                                           {effective >> 32, permitted >> 32, inheritable >> 32}};
  return syscall(SYS_capset, &header, words);
}

void become_with(uid_t user, long capabilities) {
  OK(prctl(PR_SET_KEEPCAPS, 1));
  become(user);
  OK(set_capabilities(capabilities, capabilities, 0));
}

void copy_program(const char* path, uid_t owner, mode_t mode) {
  int from = OK(open(own_program, O_RDONLY)), to = open_with(path, "");
  while (OK(sendfile(to, from, NULL, MIB)) > 0) continue;
  OK(fchown(to, owner, -1));
  OK(fchmod(to, mode));
  OK(close(from));
  OK(close(to));
}
