#include "constants.h"

#include <abel.h>
#include <fcntl.h>
#include <netinet/in.h>
#include <signal.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/sem.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "lib/futex.h"
#include "lib/must.h"

#define NAMED(constant) {#constant, constant}

long heap_end;

static void handle_signal(int signal) { (void)signal; }

__attribute__((naked)) static void return_from_signal(void) {
  __asm__("mov %0, %%eax; syscall" : : "i"(SYS_rt_sigreturn));
}

static const char* const program_words[] = {EXECUTED_NAME, NULL};

long constant_named(const char* name, size_t length) {
  const struct {
    const char* name;
    long value;
  } constants[] = {
      /* clang-format off */
      NAMED(O_RDONLY), NAMED(O_RDWR), NAMED(O_CREAT), NAMED(O_EXCL), NAMED(O_TRUNC),
      NAMED(O_NONBLOCK), NAMED(O_CLOEXEC), NAMED(O_ANYFD), NAMED(SEEK_SET), NAMED(SEEK_CUR),
      NAMED(SEEK_END),
      NAMED(FSTATX_INO), NAMED(FSTATX_SIZE), NAMED(FSTATX_NLINK), NAMED(FSTATX_ATIME),
      NAMED(FSTATX_MTIME), NAMED(FSTATX_CTIME),
      NAMED(F_GETFD), NAMED(F_SETFD), NAMED(F_GETLK), NAMED(F_SETLK), NAMED(F_OFD_SETLK),
      NAMED(F_RDLCK), NAMED(F_WRLCK), NAMED(F_UNLCK), NAMED(LOCK_SH), NAMED(LOCK_EX),
      NAMED(LOCK_UN), NAMED(LOCK_NB),
      NAMED(PROT_READ), NAMED(PROT_WRITE), NAMED(MAP_SHARED), NAMED(MAP_PRIVATE), NAMED(MAP_FIXED),
      NAMED(MAP_ANONYMOUS), NAMED(MREMAP_MAYMOVE), NAMED(MREMAP_FIXED), NAMED(MADV_DONTNEED),
      NAMED(WNOHANG), NAMED(SIGUSR1), NAMED(SIGUSR2), NAMED(SIG_BLOCK), NAMED(SIG_UNBLOCK),
      NAMED(SA_RESTORER),
      NAMED(FUTEX_WAIT), NAMED(FUTEX_WAIT_BITSET), NAMED(FUTEX_WAKE), NAMED(FUTEX_CMP_REQUEUE),
      NAMED(FUTEX_PRIVATE_FLAG),
      NAMED(EPOLL_CTL_ADD), NAMED(EPOLL_CTL_MOD), NAMED(EPOLL_CTL_DEL), NAMED(EPOLLIN),
      NAMED(CLOCK_MONOTONIC), NAMED(TIMER_ABSTIME),
      NAMED(AF_UNIX), NAMED(AF_INET), NAMED(SOCK_DGRAM), NAMED(SOCK_STREAM), NAMED(SOCK_NONBLOCK),
      NAMED(MSG_DONTWAIT), NAMED(SHUT_WR),
      NAMED(IPC_PRIVATE), NAMED(IPC_CREAT), NAMED(IPC_EXCL), NAMED(IPC_NOWAIT), NAMED(IPC_STAT),
      NAMED(IPC_RMID), NAMED(GETVAL), NAMED(SETVAL),
      /* clang-format on */
      {"SIG_IGN", (long)SIG_IGN},
      {"HANDLER", (long)handle_signal},
      {"RESTORER", (long)return_from_signal},
      {"PROGRAM", (long)"/bin/commuter-run"},
      {"WORDS", (long)program_words},
      {"LOOPBACK", htonl(INADDR_LOOPBACK)},
      {"HEAP", heap_end},
  };
  for (size_t i = 0; i < sizeof constants / sizeof *constants; i++) {
    const char* known = constants[i].name;
    if (strncmp(known, name, length) == 0 && !known[length]) return constants[i].value;
  }
  errx(EXIT_FAILURE, "unknown constant %.*s", (int)length, name);
}
