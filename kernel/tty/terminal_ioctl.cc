// The requests that terminals answer.
#include <linux/tty.h>

#include "kernel/ipc/blocking.hh"
#include "kernel/proc/syscall.hh"
#include "kernel/tty/terminal.hh"

namespace {

// Fills in the numeric speeds of a termios2 from the codes among its control modes.
termios2 with_speeds(termios2 settings) {
  static constexpr speed_t kSpeeds[] = {
      0,      50,     75,      110,     134,     150,     200,     300,     600,     1200,   1800,
      2400,   4800,   9600,    19200,   38400,   0,       57600,   115200,  230400,  460800, 500000,
      576000, 921600, 1000000, 1152000, 1500000, 2000000, 2500000, 3000000, 3500000, 4000000};
  auto speed = [](tcflag_t code, speed_t other) {
    return code == BOTHER ? other : kSpeeds[(code & ~CBAUDEX) + (code & CBAUDEX ? 16 : 0)];
  };
  tcflag_t input_code = settings.c_cflag >> IBSHIFT & CBAUD;
  settings.c_ospeed = speed(settings.c_cflag & CBAUD, settings.c_ospeed);
  settings.c_ispeed = input_code ? speed(input_code, settings.c_ispeed) : settings.c_ospeed;
  return settings;
}

// A termios is the beginning of a termios2.
termios2 amended(termios2 settings, const termios& wanted) {
  copy_bytes(&settings, &wanted, sizeof wanted);
  return settings;
}
termios2 amended(const termios2&, const termios2& wanted) { return wanted; }

// A termio, the oldest form, has the low half of each mode and the first few keys.
termios2 amended(termios2 settings, const termio& wanted) {
  auto amend = [](tcflag_t& modes, u16 low) { modes = (modes & ~0xffffU) | low; };
  amend(settings.c_iflag, wanted.c_iflag), amend(settings.c_oflag, wanted.c_oflag);
  amend(settings.c_cflag, wanted.c_cflag), amend(settings.c_lflag, wanted.c_lflag);
  std::ranges::copy(wanted.c_cc, settings.c_cc);
  return settings;
}
termio as_termio(const termios2& settings) {
  termio old = {u16(settings.c_iflag), u16(settings.c_oflag), u16(settings.c_cflag),
                u16(settings.c_lflag), settings.c_line};
  std::copy_n(settings.c_cc, NCC, old.c_cc);
  return old;
}

// Whether a background job has to stop before it makes the request.
bool needs_foreground(u32 request) {
  static constexpr u32 kRequests[] = {TCSETS,   TCSETSW, TCSETSF,  TCSETS2, TCSETSW2,
                                      TCSETSF2, TCSETA,  TCSETAW,  TCSETAF, TCFLSH,
                                      TCXONC,   TCSBRK,  TIOCSETD, TCSBRKP, TIOCSPGRP};
  return std::ranges::find(kRequests, request) != std::end(kRequests);
}

}  // namespace

template <class Form>
Result<long> Terminal::configure(UserIn<Form> from, bool discard) {
  Form wanted = TRY(from.load());
  Holding holding(lock_);
  if (discard) discard_input();
  discipline_.configure(amended(discipline_.settings(), wanted));
  digest_typing();
  input_ready_.wake_all(kInputReady);
  output_drained_.wake_all(kOutputReady);
  return 0;
}

Result<> Terminal::resize(const winsize& size) {
  Holding holding(lock_);
  if (std::bit_cast<u64>(std::exchange(size_, size)) != std::bit_cast<u64>(size)) {
    signal_foreground(SIGWINCH);
  }
  return {};
}

Result<> Terminal::flush(u64 queues) {
  if (queues != TCIFLUSH && queues != TCOFLUSH && queues != TCIOFLUSH) return Error(EINVAL);
  Holding holding(lock_);
  if (queues != TCOFLUSH) discard_input();
  if (queues != TCIFLUSH) discard_output();
  return {};
}

Result<> Terminal::control_flow(u64 action) {
  Holding holding(lock_);
  if (action == TCOOFF || action == TCOON) {
    discipline_.suspend_output(action == TCOOFF);
    output_drained_.wake_all(kOutputReady);
    return {};
  }
  if (action != TCIOFF && action != TCION) return Error(EINVAL);
  char key = discipline_.settings().c_cc[action == TCIOFF ? VSTOP : VSTART];
  if (key) append({&key, 1});
  return {};
}

Result<long> Terminal::control_device(u32 request, u64 argument) {
  switch (request) {
    case TCGETA:
    case TCGETS:
    case TCGETS2: {
      termios2 settings = (Holding(lock_), discipline_.settings());
      if (request == TCGETA) return answer(argument, as_termio(settings));
      if (request == TCGETS2) return answer(argument, with_speeds(settings));
      return answer(argument, load_unaligned<termios>(&settings));
    }
    // Output is never held back, so there is nothing for a request to wait for.
    case TCSETA:
    case TCSETAW:
    case TCSETAF: return configure(UserIn<termio>(argument), request == TCSETAF);
    case TCSETS:
    case TCSETSW:
    case TCSETSF: return configure(UserIn<termios>(argument), request == TCSETSF);
    case TCSETS2:
    case TCSETSW2:
    case TCSETSF2: return configure(UserIn<termios2>(argument), request == TCSETSF2);
    case TIOCGLCKTRMIOS: return answer(argument, termios{});  // no setting can be locked
    case TCSBRK:
    case TCSBRKP: return 0;
    case TIOCOUTQ: return answer(argument, 0);

    case TCFLSH: return zero_or_error(flush(static_cast<u32>(argument)));
    case TCXONC: return zero_or_error(control_flow(static_cast<u32>(argument)));
    case TIOCGWINSZ: return answer(argument, size_);
    case TIOCSWINSZ: return zero_or_error(resize(TRY(UserIn<winsize>(argument).load())));
    case TIOCGPGRP: return answer(argument, foreground_group());
    case TIOCGSID: {
      Holding holding(lock_);
      return session_ ? answer(argument, session_->id()) : Error(ENOTTY);
    }
    case TIOCGDEV: return answer(argument, device_);
    case TIOCGETD: return answer(argument, N_TTY);
    case TIOCSETD:
      return TRY(UserIn<int>(argument).load()) == N_TTY ? Result<long>(0) : Error(EINVAL);
    case TIOCGEXCL: return answer<int>(argument, exclusive_);
    case TIOCEXCL:
    case TIOCNXCL: exclusive_ = request == TIOCEXCL; return 0;
  }
  return Error(ENOTTY);
}

Result<long> Terminal::ioctl(u32 request, u64 argument) {
  if (hung_up_) return Error(request == TIOCSPGRP ? ENOTTY : EIO);
  if (needs_foreground(request)) TRY(check_foreground(SIGTTOU));

  Process& process = current_task().process();
  bool privileged = current_task().credentials().privileged();
  switch (request) {
    case FIONREAD: return answer<int>(argument, (Holding(lock_), discipline_.readable_bytes()));
    case TIOCSCTTY: return zero_or_error(adopt(process, argument == 1 && privileged));
    case TIOCSPGRP: return zero_or_error(choose_foreground(TRY(UserIn<int>(argument).load())));
    case TIOCGPGRP:
    case TIOCGSID: return controls(process) ? control_device(request, argument) : Error(ENOTTY);
    case TIOCNOTTY: {
      Session& session = process.group()->session();
      if (!controls(process)) return Error(ENOTTY);
      if (session.id() != process.pid()) return Error(EPERM);
      leave(session);
      return 0;
    }
    case TIOCSTI: {
      if (!privileged) return Error(EPERM);
      char byte = TRY(UserIn<char>(argument).load());
      receive({&byte, 1});
      return 0;
    }
  }
  return control_device(request, argument);
}
