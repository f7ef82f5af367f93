// A terminal: a line discipline with a lock around it, the tasks that wait for it, and the session
// that it controls. The console and pseudo-terminals say where its output goes.
//
// Lock order: the terminal, then whatever sending a signal takes.
#pragma once

#include <asm/termios.h>

#include "fs/file.hh"
#include "kernel/proc/process.hh"
#include "kernel/tty/line_discipline.hh"

// At boot: adds /dev/console, /dev/tty, /dev/ttyS0 and /dev/ptmx.
void start_terminals();
// The session's leader is exiting: hangs up on its foreground job, and frees its terminal.
void hang_up_session(Session& session);

class Terminal : public Refcounted, protected TextSink {
 public:
  static void* operator new(size_t size) noexcept { return allocate_bytes(size); }
  static void operator delete(void* terminal) { free_object(terminal); }

  u32 device() const { return device_; }
  // Zero if there is none.
  int foreground_group() const { return foreground_id_.load(relaxed); }

  // The side that programs use. Opening may make it the caller's controlling terminal.
  Result<Ref<File>> open(int flags);
  Result<size_t> read(File& file, IoBuffer& to);
  Result<size_t> write(File& file, IoBuffer& from);
  u32 poll(Poller* poller);
  Result<long> ioctl(u32 request, u64 argument);
  // A file that open() made has been closed.
  virtual void file_closed() {}

  // The keyboard's side. Returns how many of the bytes there was room for.
  size_t receive(std::string_view typed);

  // Parts the terminal from the session, if it controls it, and sends SIGHUP to the foreground.
  void leave(Session& session);

 protected:
  Terminal(u32 device, tcflag_t control_modes);

  virtual bool notices_last_close() const { return false; }
  // These three run under the lock, as does append(), which drops what there is no room for.
  virtual Result<> admit_file() { return {}; }
  virtual size_t output_room() const { return kPageSize; }
  virtual void discard_output() {}

  // The other side has gone for good.
  void hang_up();
  bool can_receive() const { return typed_.room() > 0; }
  // Requests that a pseudo-terminal's master may make too, since they involve no job control.
  Result<long> control_device(u32 request, u64 argument);
  void signal_foreground(int signal) const;

  SpinLock lock_;
  WaitQueue input_ready_, output_drained_, input_drained_;

 private:
  // Canonical mode waits for a line. Otherwise VMIN and VTIME decide.
  struct Patience {
    size_t minimum = 1;
    Nanoseconds for_first_byte = kForever, between_bytes = kForever;
  };
  Patience patience();
  Result<bool> take_input(IoBuffer& to);
  void digest_typing();
  void discard_input();
  bool accepts_output() const;

  template <class Form>
  Result<long> configure(UserIn<Form> from, bool discard);
  Result<> resize(const winsize& size);
  Result<> flush(u64 queues);
  Result<> control_flow(u64 action);

  bool controls(const Process& process) const;
  Result<> check_foreground(int signal);
  Result<> adopt(Process& leader, bool steal);
  void set_foreground(Ref<ProcessGroup> group);
  Result<> choose_foreground(int group_id);
  void detach();

  const u32 device_;
  std::atomic<int> foreground_id_ = 0;
  std::atomic<bool> hung_up_ = false;
  bool exclusive_ = false;
  winsize size_{};
  Ref<Session> session_;  // which in turn counts a reference to the terminal
  Ref<ProcessGroup> foreground_;
  LineDiscipline discipline_;
  Ring<char, 32768> typed_;  // what the line discipline has had no room for yet
};
