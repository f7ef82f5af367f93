// The requests that terminals answer.
#include <linux/tty.h>

#include "kernel/ipc/wait/blocking.hh"
#include "kernel/log/unimplemented.hh"
#include "kernel/syscall/syscall.hh"
#include "kernel/task/pid_namespace.hh"
#include "kernel/tty/speeds.hh"
#include "kernel/tty/terminal.hh"

namespace {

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
  settings.c_line = wanted.c_line;
  std::ranges::copy(wanted.c_cc, settings.c_cc);
  return settings;
}
termio as_termio(const termios2& settings) {
  termio old = {u16(settings.c_iflag), u16(settings.c_oflag), u16(settings.c_cflag),
                u16(settings.c_lflag), settings.c_line};
  std::copy_n(settings.c_cc, NCC, old.c_cc);
  return old;
}

termios2 within_locks(termios2 wanted, const termios2& old, const termios& locked) {
  auto keep = [](tcflag_t& modes, tcflag_t old_modes, tcflag_t mask) {
    modes ^= (modes ^ old_modes) & mask;
  };
  keep(wanted.c_iflag, old.c_iflag, locked.c_iflag),
      keep(wanted.c_oflag, old.c_oflag, locked.c_oflag);
  keep(wanted.c_cflag, old.c_cflag, locked.c_cflag),
      keep(wanted.c_lflag, old.c_lflag, locked.c_lflag);
  if (locked.c_line) wanted.c_line = old.c_line;
  for (size_t key = 0; key < NCCS; key++) {
    if (locked.c_cc[key]) wanted.c_cc[key] = old.c_cc[key];
  }
  return wanted;
}

// Whether a background job has to stop before it makes the request.
bool needs_foreground(u32 request) {
  static constexpr u32 kRequests[] = {TCSETS,   TCSETSW, TCSETSF,   TCSETS2,  TCSETSW2, TCSETSF2,
                                      TCSETA,   TCSETAW, TCSETAF,   TCFLSH,   TCXONC,   TCSBRK,
                                      TIOCSETD, TCSBRKP, TIOCSPGRP, TIOCSBRK, TIOCCBRK};
  return std::ranges::find(kRequests, request) != std::end(kRequests);
}

}  // namespace

template <class Form>
Result<long> Terminal::configure(UserIn<Form> from, u32 when) {
  Form wanted = TRY(from.load());
  Ref<Terminal> held(*this);
  if (when != TCSANOW) TRY(drain_output());
  if (Holding holding(lock_); true)
    TRY(apply_settings(amended(settings(), wanted), when == TCSAFLUSH));
  catch_up_on_input();
  return 0;
}

Result<> Terminal::apply_settings(termios2 wanted, bool discard) {
  wanted = with_speeds(within_locks(wanted, settings(), locked_settings_));
  TRY(adapt(wanted, with_speeds(settings())));
  if (discard) discard_input();
  discipline_.configure(wanted);
  process_input();
  may_have_room_ = true;
  finish_output();
  input_ready_.wake_all(kInputReady);
  return {};
}

Result<> Terminal::set_local_line(bool is_local) {
  Holding holding(lock_);
  termios2 wanted = settings();
  wanted.c_cflag = (wanted.c_cflag & ~CLOCAL) | (is_local ? CLOCAL : 0);
  return apply_settings(wanted, false);
}

Error Terminal::refuse_request(u32 request) {
  if (request == TIOCCONS) return UNIMPLEMENTED(ENOTTY, "ioctl", "redirecting the console");
  if (request == TIOCVHANGUP)
    return UNIMPLEMENTED(ENOTTY, "ioctl", "hanging up a terminal on request");
  return UNIMPLEMENTED(ENOTTY, "ioctl",
                       "requests for virtual consoles, serial hardware and other terminals");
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
  if (queues != TCIFLUSH) flush_output();
  finish_output();
  return {};
}

Result<> Terminal::control_flow(u64 action) {
  Holding holding(lock_);
  if (action == TCOOFF || action == TCOON) {
    discipline_.suspend_output(action == TCOOFF);
    finish_output();
    return {};
  }
  if (action != TCIOFF && action != TCION) return Error(EINVAL);
  char key = discipline_.settings().c_cc[action == TCIOFF ? VSTOP : VSTART];
  if (key) append({&key, 1}), deliver_output();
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
    // The requests of each three are numbered in the order of TCSANOW, TCSADRAIN and TCSAFLUSH.
    case TCSETA:
    case TCSETAW:
    case TCSETAF: return configure(UserIn<termio>(argument), request - TCSETA);
    case TCSETS:
    case TCSETSW:
    case TCSETSF: return configure(UserIn<termios>(argument), request - TCSETS);
    case TCSETS2:
    case TCSETSW2:
    case TCSETSF2: return configure(UserIn<termios2>(argument), request - TCSETS2);
    case TIOCGLCKTRMIOS: return answer(argument, (Holding(lock_), termios(locked_settings_)));
    case TIOCSLCKTRMIOS: {
      if (!current_task().credentials().can(CAP_SYS_ADMIN)) return Error(EPERM);
      termios locked = TRY(UserIn<termios>(argument).load());
      Holding holding(lock_);
      locked_settings_ = locked;
      return 0;
    }
    case TIOCGSOFTCAR: return answer<int>(argument, (settings().c_cflag & CLOCAL) != 0);
    case TIOCSSOFTCAR: return zero_or_error(set_local_line(TRY(UserIn<int>(argument).load())));
    case TIOCOUTQ: return answer<int>(argument, output_queued());

    case TCFLSH: return zero_or_error(flush(argument));
    case TCXONC: return zero_or_error(control_flow(argument));
    case TIOCGWINSZ: return answer(argument, size_);
    case TIOCSWINSZ: return zero_or_error(resize(TRY(UserIn<winsize>(argument).load())));
    case TIOCGPGRP: return answer(argument, id_for_caller(foreground_group()));
    case TIOCGSID: {
      Holding holding(lock_);
      return session_ ? answer(argument, id_for_caller(session_->id())) : Error(ENOTTY);
    }
    case TIOCGDEV: return answer(argument, device_);
    case TIOCGETD: return answer(argument, N_TTY);
    case TIOCSETD: {
      unsigned discipline = TRY(UserIn<unsigned>(argument).load());
      if (discipline == N_TTY) return 0;
      return discipline < NR_LDISCS ? UNIMPLEMENTED(EINVAL, "ioctl", "other line disciplines")
                                    : Error(EINVAL);
    }
    case TIOCGEXCL: return answer<int>(argument, exclusive_);
    case TIOCEXCL:
    case TIOCNXCL: exclusive_ = request == TIOCEXCL; return 0;
  }
  return control_line(request, argument);
}

Result<long> Terminal::ioctl(u32 request, u64 argument) {
  if (hung_up_) return Error(request == TIOCSPGRP ? ENOTTY : EIO);
  if (needs_foreground(request)) TRY(check_foreground(SIGTTOU));

  Process& process = current_task().process();
  bool privileged = current_task().credentials().can(CAP_SYS_ADMIN);
  switch (request) {
    case FIONREAD: return answer<int>(argument, (Holding(lock_), discipline_.readable_bytes()));
    case TIOCSCTTY: return zero_or_error(adopt(process, argument == 1 && privileged));
    case TIOCSPGRP: return zero_or_error(choose_foreground(TRY(UserIn<int>(argument).load())));
    case TIOCGPGRP:
    case TIOCGSID: return controls(process) ? control_device(request, argument) : Error(ENOTTY);
    case TIOCNOTTY: {
      Session& session = process.group()->session();
      if (!controls(process)) return Error(ENOTTY);
      if (session.id() == process.pid()) leave(session);
      process.session_without_terminal = session.id();
      return 0;
    }
    case TIOCSTI: {
      if (!privileged) return Error(EIO);  // as on Linux without its legacy setting
      char byte = TRY(UserIn<char>(argument).load());
      receive({&byte, 1});
      return 0;
    }
  }
  return control_device(request, argument);
}
