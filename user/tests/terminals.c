/* The line discipline and job control, through pseudo-terminals. */
#include <pty.h>
#include <sys/mount.h>
#include <sys/ttydefaults.h>
#include <termios.h>

#include "tests/test.h"

static int master;
static int slave;

static void open_terminal(void) {
  if (!exists("/dev/pts/ptmx")) {
    MAY_FAIL(mkdir("/dev/pts", 0755), EEXIST);
    OK(mount("devpts", "/dev/pts", "devpts", 0, NULL));
  }
  OK(openpty(&master, &slave, NULL, NULL, NULL));
}

/* Linux passes characters along in the background, so they may come in pieces. */
static void expect_on_screen(const char* expected) {
  char screen[FORMAT_SIZE] = "";
  while (strlen(screen) < strlen(expected)) {
    strlcat(screen, take(master, strlen(expected) - strlen(screen)), sizeof screen);
  }
  EXPECT_TEXT(screen, expected);
}

static struct termios settings(void) {
  struct termios modes;
  OK(tcgetattr(slave, &modes));
  return modes;
}

static void make_raw(int least_bytes, int tenths_of_seconds) {
  struct termios modes = settings();
  cfmakeraw(&modes);
  modes.c_cc[VMIN] = least_bytes;
  modes.c_cc[VTIME] = tenths_of_seconds;
  OK(tcsetattr(slave, TCSANOW, &modes));
}

static void take_control(void) {
  OK(setsid());
  OK(ioctl(slave, TIOCSCTTY, 0));
}

TEST(identity) {
  open_terminal();
  EXPECT(isatty(slave));
  EXPECT_EQ(STAT(ttyname(slave)).st_rdev, FSTAT(slave).st_rdev);
  FAILS(tcgetattr(make_pipe(0).reader, &(struct termios){0}), ENOTTY);
  FAILS(tcgetpgrp(slave), ENOTTY);
  FAILS(lseek(slave, 0, SEEK_SET), ESPIPE);
}

TEST(lines_are_echoed_and_read_one_by_one) {
  open_terminal();
  PUT(master, "one\rtwo\nthr");
  expect_on_screen("one\r\ntwo\r\nthr");
  EXPECT_TEXT(take(slave, 20), "one\n");
  EXPECT_TEXT(take(slave, 2), "tw");
  EXPECT_TEXT(take(slave, 20), "o\n");
  EXPECT_EQ(ready_events(slave), POLLOUT);
  PUT(master, "\4\4");
  EXPECT_TEXT(take(slave, 20), "thr");
  EXPECT_TEXT(take(slave, 20), "");
  PUT(slave, "out\n");
  expect_on_screen("out\r\n");
}

TEST(editing) {
  open_terminal();
  PUT(master, "ab\177");
  expect_on_screen("ab\b \b");
  PUT(master, "\25keep drop\27\26\3\n"); /* kill, erase a word, and quote Ctrl-C */
  EXPECT_TEXT(take(slave, 20), "keep \3\n");
}

TEST(raw) {
  open_terminal();
  make_raw(0, 1);
  EXPECT_TAKES(90 * MILLISECOND, EXPECT_TEXT(take(slave, 10), ""));
  make_raw(4, 0);
  PUT(master, "\3\r\177\4");
  EXPECT_TEXT(take(slave, 10), "\3\r\177\4");
  PUT(slave, "a\nb");
  expect_on_screen("a\nb");
}

TEST(flush) {
  open_terminal();
  PUT(master, "old\n");
  expect_on_screen("old\r\n");
  OK(tcflush(slave, TCIFLUSH));
  PUT(master, "new\n");
  EXPECT_TEXT(take(slave, 10), "new\n");
}

TEST(keys_and_resizing_send_signals) {
  open_terminal();
  IN_CHILD {
    const sigset_t* signals = SIGNALS(SIGINT, SIGQUIT, SIGTSTP, SIGWINCH);
    struct winsize size;
    take_control();
    OK(sigprocmask(SIG_BLOCK, signals, NULL));
    PUT(master, "\3");
    EXPECT_EQ(sigwaitinfo(signals, NULL), SIGINT);
    PUT(master, "\34");
    EXPECT_EQ(sigwaitinfo(signals, NULL), SIGQUIT);
    PUT(master, "\32");
    EXPECT_EQ(sigwaitinfo(signals, NULL), SIGTSTP);
    OK(ioctl(master, TIOCSWINSZ, &(struct winsize){.ws_row = 30, .ws_col = 90}));
    EXPECT_EQ(sigwaitinfo(signals, NULL), SIGWINCH);
    OK(ioctl(OK(open("/dev/tty", O_RDWR)), TIOCGWINSZ, &size));
    EXPECT_EQ(size.ws_col, 90);
  }
}

TEST(background_job_stops_until_brought_forward) {
  open_terminal();
  IN_CHILD {
    take_control();
    EXPECT_EQ(tcgetpgrp(slave), getpid());
    EXPECT_EQ(tcgetsid(slave), getpid());
    FAILS(tcsetpgrp(slave, getppid()), EPERM);
    CHILD(job) {
      OK(setpgid(0, 0));
      PUT(slave, "allowed");
      block(SIGTTIN);
      FAILS(read(slave, &(char){0}, 1), EIO);
      unblock(SIGTTIN);
      EXPECT_TEXT(take(slave, 10), "line\n");
    }
    EXPECT_STOPPED(job, SIGTTIN);
    CHILD(meddler) {
      OK(setpgid(0, 0));
      make_raw(1, 0);
    }
    EXPECT_STOPPED(meddler, SIGTTOU);
    kill_and_reap(meddler);
    OK(tcsetpgrp(slave, job));
    OK(kill(job, SIGCONT));
    PUT(master, "line\n");
    EXPECT_EXIT(job, 0);
  }
}

TEST(closing_the_master_hangs_up) {
  open_terminal();
  CHILD(leader) {
    OK(close(master));
    take_control();
    sleep_for_ever();
  }
  await_state(leader, 'S');
  OK(close(master));
  EXPECT_KILLED(leader, SIGHUP);
  EXPECT_TEXT(take(slave, 10), "");
  FAILS(write(slave, "x", 1), EIO);
}

TEST(closing_the_slave_ends_output) {
  open_terminal();
  PUT(slave, "last");
  OK(close(slave));
  expect_on_screen("last");
  FAILS(read(master, &(char){0}, 1), EIO);
}

TEST(oldest_form_of_settings) {
  struct {
    unsigned short input, output, control, local;
    unsigned char line, keys[8];
  } old;
  open_terminal();
  OK(ioctl(slave, TCGETA, &old));
  EXPECT_EQ(old.local, settings().c_lflag & 0xffff);
  EXPECT_EQ(old.keys[VINTR], CTRL('C'));
  old.local &= ~ECHO;
  old.keys[VINTR] = CTRL('X');
  OK(ioctl(slave, TCSETA, &old));
  EXPECT_EQ(settings().c_lflag & (ECHO | ICANON), ICANON);
  EXPECT_EQ(settings().c_cc[VINTR], CTRL('X'));
  EXPECT_EQ(settings().c_cc[VSUSP], CTRL('Z'));
}

static int next_packet(void) {
  unsigned char packet[16];
  EXPECT_EQ(read(master, packet, sizeof packet), 1);
  return packet[0];
}

static void change_modes(tcflag_t input, tcflag_t local) {
  struct termios modes = settings();
  modes.c_iflag ^= input;
  modes.c_lflag ^= local;
  OK(tcsetattr(slave, TCSANOW, &modes));
}

TEST(packet_mode) {
  open_terminal();
  OK(ioctl(master, TIOCPKT, &(int){1}));
  FAILS(ioctl(slave, TIOCPKT, &(int){1}), ENOTTY);
  PUT(slave, "a");
  char packet[16];
  EXPECT_EQ(read(master, packet, sizeof packet), 2);
  EXPECT(packet[0] == TIOCPKT_DATA && packet[1] == 'a');

  OK(tcflush(slave, TCIOFLUSH));
  EXPECT_EQ(poll(&(struct pollfd){master, POLLPRI, 0}, 1, 0), 1);
  EXPECT_EQ(next_packet(), TIOCPKT_FLUSHREAD | TIOCPKT_FLUSHWRITE);
  OK(tcflow(slave, TCOOFF));
  EXPECT_EQ(next_packet(), TIOCPKT_STOP);
  OK(tcflow(slave, TCOON));
  change_modes(IXON, EXTPROC);
  EXPECT_EQ(next_packet(), TIOCPKT_START | TIOCPKT_NOSTOP | TIOCPKT_IOCTL);
}

TEST(external_editing) {
  open_terminal();
  change_modes(0, EXTPROC);
  PUT(master, "a\177\003");
  EXPECT_TEXT(take(slave, 10), "a\177\003");
  PUT(master, "\004");
  EXPECT_TEXT(take(slave, 10), "");
}

TEST(the_mark_of_an_error_is_doubled) {
  open_terminal();
  change_modes(PARMRK, 0);
  PUT(master, "\377\n");
  EXPECT_TEXT(take(slave, 10), "\377\377\n");
}

TEST(settings_that_cannot_change) {
  open_terminal();
  OK(ioctl(slave, TIOCSLCKTRMIOS, &(struct termios){.c_lflag = ECHO}));
  struct termios modes = settings();
  modes.c_cflag = (modes.c_cflag & ~CSIZE) | CS7 | PARENB;
  modes.c_lflag = 0;
  OK(tcsetattr(slave, TCSANOW, &modes));
  EXPECT_EQ(settings().c_cflag & (CSIZE | PARENB), CS8);
  EXPECT_EQ(settings().c_lflag, ECHO);
}

TEST(one_process_gives_up_the_terminal) {
  open_terminal();
  IN_CHILD {
    take_control();
    IN_CHILD {
      OK(ioctl(slave, TIOCNOTTY));
      IN_CHILD { FAILS(open("/dev/tty", O_RDWR), ENXIO); }
    }
    OK(open("/dev/tty", O_RDWR));
  }
}

TEST(the_serial_port_has_a_speed_and_modem_lines) {
  slave = OK(open("/dev/ttyS0", O_RDWR | O_NOCTTY));
  const struct termios old = settings();
  struct termios modes = old;
  OK(cfsetspeed(&modes, B38400));
  OK(tcsetattr(slave, TCSADRAIN, &modes));
  OK(cfsetspeed(&modes, B4000000));
  OK(tcsetattr(slave, TCSADRAIN, &modes));
  modes = settings();
  OK(tcsetattr(slave, TCSADRAIN, &old));
  EXPECT_EQ(cfgetospeed(&modes), B38400);
  int lines = 0;
  OK(ioctl(slave, TIOCMGET, &lines));
  EXPECT(lines & TIOCM_DTR);
}

TEST(the_master_opens_its_slave_without_a_path) {
  open_terminal();
  const int peer = OK(ioctl(master, TIOCGPTPEER, O_RDWR | O_NOCTTY));
  EXPECT_EQ(STAT(ttyname(peer)).st_rdev, FSTAT(slave).st_rdev);
  OK(chroot("."));
  OK(ioctl(master, TIOCGPTPEER, O_RDWR | O_NOCTTY));
}
