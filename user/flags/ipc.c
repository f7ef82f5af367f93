/* The flags and requests of pipes, polling, System V IPC and terminals. */
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/msg.h>
#include <sys/sem.h>
#include <sys/shm.h>
#include <termios.h>

#include "flags/probe.h"

#define IPC_COMMANDS "IPC_(RMID|SET|STAT|INFO)"

/* Returns the end to write. */
static int new_pipe(void) {
  int fds[2];
  MUST(pipe(fds));
  return fds[1];
}

FAMILY(pipe, "pipe2", "linux/fcntl.h linux/watch_queue.h",
       "O_(CLOEXEC|NONBLOCK|DIRECT|NOTIFICATION_PIPE)") {
  return CALL(pipe2, buffer, x);
}

FAMILY(splice, "splice tee vmsplice", "fcntl.h", "SPLICE_F_.*") {
  return CALL(splice, new_file(), NULL, new_pipe(), NULL, 1, x);
}

FAMILY(poll, "poll ppoll", "asm/poll.h", "POLL(?!FREE|_).*") {
  return CALL(poll, (&(struct pollfd){.fd = new_pipe(), .events = (short)x}), 1);
}

FAMILY(epoll, "epoll_ctl", "linux/eventpoll.h", "EPOLL[A-Z]+") {
  struct epoll_event event = {.events = x};
  return CALL(epoll_ctl, MUST(epoll_create1(0)), EPOLL_CTL_ADD, new_pipe(), &event);
}

FAMILY(eventfd, "eventfd2", "sys/eventfd.h", "EFD_.*") { return CALL(eventfd2, 0, x); }

FAMILY(signalfd, "signalfd4", "linux/signalfd.h", "SFD_.*") {
  return CALL(signalfd4, -1, buffer, sizeof(long), x);
}

FAMILY(shmget, "shmget", "linux/shm.h", "SHM_(HUGETLB|NORESERVE)|IPC_(CREAT|EXCL)") {
  return CALL(shmget, IPC_PRIVATE, PAGE, x | 0600);
}

FAMILY(shmat, "shmat", "linux/shm.h", "SHM_(RDONLY|RND|REMAP|EXEC)") {
  int id = MUST(shmget(IPC_PRIVATE, PAGE, 0700));
  return CALL(shmat, id, x == SHM_REMAP ? MUST(CALL(shmat, id)) : 0, x);
}

FAMILY(shmctl, "shmctl", "linux/shm.h", IPC_COMMANDS "|SHM_(.*LOCK|STAT.*|INFO)") {
  return CALL(shmctl, MUST(shmget(IPC_PRIVATE, PAGE, 0600)), x, buffer);
}

FAMILY(semctl, "semctl", "linux/sem.h", IPC_COMMANDS "|[GS]ET[A-Z]+|SEM_(STAT.*|INFO)") {
  return CALL(semctl, MUST(semget(IPC_PRIVATE, 1, 0600)), 0, x, x == SETVAL ? NULL : buffer);
}

FAMILY(semop, "semop semtimedop", "linux/sem.h", "SEM_UNDO|IPC_NOWAIT") {
  return CALL(semop, MUST(semget(IPC_PRIVATE, 1, 0600)), (&(struct sembuf){0, 1, (short)x}), 1);
}

FAMILY(msgctl, "msgctl", "linux/msg.h", IPC_COMMANDS "|MSG_(STAT.*|INFO)") {
  return CALL(msgctl, MUST(msgget(IPC_PRIVATE, 0600)), x, buffer);
}

FAMILY(msgrcv, "msgrcv", "linux/msg.h", "MSG_(?!STAT|INFO).*|IPC_NOWAIT") {
  int id = MUST(msgget(IPC_PRIVATE, 0600));
  MUST(msgsnd(id, &(long){1}, 0, 0));
  return CALL(msgrcv, id, buffer, 1, 0, x | IPC_NOWAIT);
}

/* Returns the master of a pseudo-terminal. Its slave, in `slave`, controls a new session. */
static int new_terminal(int* slave) {
  /* The leader of a process group cannot start a session. */
  MUST(setpgid(0, getpgid(getppid())));
  MUST(setsid());
  signal(SIGHUP, SIG_IGN);
  signal(SIGINT, SIG_IGN);
  int master = MUST(posix_openpt(O_RDWR | O_NOCTTY));
  MUST(unlockpt(master));
  *slave = MUST(open(ptsname(master), O_RDWR));
  return master;
}

FAMILY(terminal, "ioctl: terminals", "asm/termios.h linux/serial.h",
       "TC(?!SA[A-Z]{3}|[IO])[A-Z0-9]+|TIOC(?!PKT_|SER_|M_|INQ).*|FIONREAD") {
  int slave = 0;
  int master = new_terminal(&slave);
  switch ((unsigned)x) {
    case TCSBRK:
    case TCSBRKP:
    case TCXONC:
    case TCFLSH: return CALL(ioctl, slave, x, 1);
    case TIOCSCTTY: return CALL(ioctl, slave, x, 0);
    case TIOCSPGRP: return CALL(ioctl, slave, x, &(pid_t){getpid()});
    case TIOCSIG: return CALL(ioctl, master, x, SIGINT);
    case TIOCGPTPEER: return CALL(ioctl, master, x, O_RDWR | O_NOCTTY);
    case TIOCCONS: return CALL(ioctl, STDOUT_FILENO, x);
    case TIOCPKT:
    case TIOCGPKT:
    case TIOCGPTN:
    case TIOCGPTLCK:
    case TIOCSPTLCK: return CALL(ioctl, master, x, buffer);
    default: return CALL(ioctl, slave, x, buffer);
  }
}

static long set_modes(struct termios modes) {
  int slave = 0;
  new_terminal(&slave);
  return CALL(ioctl, slave, TCSETS, &modes);
}

FAMILY(input_modes, "ioctl: a terminal's input modes", "asm/termbits.h",
       "I(?!SIG|CANON|EXTEN|BSHIFT)[A-Z8]+|BRKINT|PARMRK") {
  return set_modes((struct termios){.c_iflag = x});
}

FAMILY(output_modes, "ioctl: a terminal's output modes", "asm/termbits.h", "O[A-Z]+|..DLY|XTABS") {
  return set_modes((struct termios){.c_oflag = x});
}

FAMILY(control_modes, "ioctl: a terminal's control modes", "asm/termbits.h",
       "C(BAUD|SIZE|STOPB|READ|LOCAL|MSPAR|RTSCTS)|PAR(ENB|ODD)|HUPCL") {
  return set_modes((struct termios){.c_cflag = x});
}

FAMILY(local_modes, "ioctl: a terminal's local modes", "asm/termbits.h",
       "ISIG|ICANON|IEXTEN|XCASE|ECHO.*|NOFLSH|TOSTOP|FLUSHO|PENDIN|EXTPROC") {
  return set_modes((struct termios){.c_lflag = x});
}
