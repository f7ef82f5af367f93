// A terminal: a line discipline with a lock around it, the tasks that wait for it, and the session
// that it controls. The console and pseudo-terminals say where its output goes.
//
// Lock order: the terminal, then whatever sending a signal takes.
#pragma once

#include <asm/termios.h>

#include "fs/vfs/file.hh"
#include "kernel/task/process.hh"
#include "kernel/tty/line_discipline.hh"

inline constexpr FileType kTerminalFile = {.format = S_IFCHR};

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
  // Whether the process has this as its controlling terminal, and can open it as /dev/tty.
  bool controls(const Process& process) const;
  bool is_hung_up() const { return hung_up_; }
  // A file that open() made has been closed.
  virtual void file_closed() {}

  // The keyboard's side. Returns how many of the bytes there was room for.
  size_t receive(std::string_view typed);
  // A break, or a byte with a parity or framing error.
  void receive_damaged(char byte, bool is_break);

  // Parts the terminal from the session, if it controls it, and sends SIGHUP to the foreground.
  void leave(Session& session);

 protected:
  Terminal(u32 device, tcflag_t control_modes, speed_t speed);

  virtual bool notices_last_close() const { return false; }
  // These run under the lock, as does append(), which drops what there is no room for.
  virtual Result<> admit_file() { return {}; }
  virtual size_t output_room() const { return kPageSize; }
  virtual void discard_output() {}
  // A batch of append() is complete, and output is not stopped.
  virtual void deliver_output() {}
  // Sets the device up, and changes what it cannot do to what it does.
  virtual Result<> adapt(termios2& wanted, const termios2& old) = 0;
  // One of the events that packet mode tells of: TIOCPKT_STOP and its kin.
  virtual void report(u8 /*event*/) {}
  // Input is backing up, or no longer is.
  virtual void throttle(bool /*backed_up*/) {}

  // How much a write sends before it lets go of the lock and takes interrupts.
  static constexpr size_t kLargestWriteBatch = 1024;
  virtual size_t write_batch() const { return kLargestWriteBatch; }
  // For output that the device has yet to send. The first may sleep, and no lock is held.
  virtual Result<> drain_output() { return {}; }
  virtual size_t output_queued() const { return 0; }
  // The requests about breaks, modem lines and the like.
  virtual Result<long> control_line(u32 request, u64 argument) = 0;
  static Error refuse_request(u32 request);

  const termios2& settings() const { return discipline_.settings(); }
  void discard_typing();

  // The other side has gone for good.
  void hang_up();
  bool can_receive() const { return pending_input_.room() > 0; }
  // Requests that a pseudo-terminal's master may make too, since they involve no job control.
  Result<long> control_device(u32 request, u64 argument);
  void signal_foreground(int signal) const;

  SpinLock lock_;
  WaitQueue input_ready_, output_drained_, input_drained_;

 private:
  // Canonical mode waits for a line. Otherwise VMIN and VTIME decide.
  struct ReadTimeouts {
    size_t minimum = 1;
    Nanoseconds for_first_byte = kForever, between_bytes = kForever;
  };
  ReadTimeouts read_timeouts();
  Result<bool> take_input(IoBuffer& to);
  // Passes a batch of pending input to the line discipline.
  void process_input();
  // Passes on all that there is room for. The caller holds no lock, and it may sleep.
  void catch_up_on_input();
  void discard_input();
  bool accepts_output() const;
  void note_flow();
  void flush_output();
  void finish_output();

  // `when` is TCSANOW, TCSADRAIN or TCSAFLUSH.
  template <class Form>
  Result<long> configure(UserIn<Form> from, u32 when);
  Result<> apply_settings(termios2 wanted, bool discard);
  Result<> set_local_line(bool is_local);
  Result<> resize(const winsize& size);
  Result<> flush(u64 queues);
  Result<> control_flow(u64 action);

  Result<> check_foreground(int signal);
  Result<> adopt(Process& leader, bool steal);
  void set_foreground(Ref<ProcessGroup> group);
  Result<> choose_foreground(int group_id);
  void detach();

  const u32 device_;
  std::atomic<int> foreground_id_ = 0;
  std::atomic<bool> hung_up_ = false;
  bool exclusive_ = false, was_stopped_ = false, was_backed_up_ = false, may_have_room_ = false;
  termios locked_settings_{};  // the bits and keys that cannot be changed
  winsize size_{};
  Ref<Session> session_;  // which in turn counts a reference to the terminal
  Ref<ProcessGroup> foreground_;
  LineDiscipline discipline_;
  Ring<char, 32768> pending_input_;  // what the line discipline has had no room for yet
};
