// Output goes through a ring. A writer adds to it, and gives the serial port what it takes without
// waiting: under an emulator, that is everything. The port's interrupt sends the rest. A kernel
// thread draws the screen, wakes writers, and polls the port when no interrupt can be expected. It
// also polls for input, from any device whose interrupt has never come.
#include "kernel/dev/console/console.hh"

#include "kernel/dev/console/keyboard.hh"
#include "kernel/dev/console/screen.hh"
#include "kernel/log/log.hh"
#include "kernel/mem/slab.hh"
#include "kernel/sched/kernel_thread.hh"
#include "kernel/sched/wait_queue.hh"

namespace console {
namespace {

constexpr size_t kRingSize = 32768, kTerminalShare = 2048;
// The most that one call gives the port, however fast that is.
constexpr size_t kLongestBurst = 512;

// Positions count bytes since boot. An emergency takes no lock, so it only reads `head_` and
// `tail_`, and notes in `emergency_head_` how far it has sent.
class OutputRing {
 public:
  size_t size() const { return tail_.load(relaxed) - head(); }
  u64 head() const { return std::max(head_.load(relaxed), emergency_head_.load(relaxed)); }
  u64 tail() const { return tail_.load(acquire); }  // pairs with push()

  bool push(std::string_view bytes) {
    if (bytes.size() > kRingSize - size()) return false;
    u64 end = tail();
    for (char byte : bytes) bytes_[end++ % kRingSize] = byte;
    tail_.store(end, release);
    return true;
  }
  // The first bytes, as far as they are contiguous.
  std::string_view front() const {
    u64 first = head(), end = std::max(tail(), first);
    return {&bytes_[first % kRingSize], std::min(end - first, kRingSize - first % kRingSize)};
  }
  void advance_to(u64 position) { head_.store(position, relaxed); }
  void truncate(u64 position) { tail_.store(std::max(position, head()), relaxed); }

  void send_in_emergency() {
    for (size_t left = kRingSize; left > 0;) {
      u64 first = head();
      std::string_view run = front().substr(0, left);
      if (run.empty()) return;
      serial::write_polling(run);
      emergency_head_.store(first + run.size(), relaxed);
      left -= run.size();
    }
  }

 private:
  std::array<char, kRingSize> bytes_{};
  std::atomic<u64> head_ = 0, tail_ = 0, emergency_head_ = 0;
};
constinit OutputRing ring;

// Its lock also guards changes to the ring, the port's registers and the screen.
struct Output {
  u64 end_of_log = 0;  // a position in the ring
  size_t bytes_lost = 0;
  bool awaits_interrupt = false;

  void transmit(bool in_interrupt = false) {
    for (size_t burst = 0; burst < kLongestBurst && ring.size() > 0;) {
      u64 first = ring.head();
      size_t taken = serial::try_write(ring.front());
      if (taken == 0) break;
      ring.advance_to(first + taken);
      burst += taken;
    }
    if (in_interrupt || awaits_interrupt != (ring.size() > 0))
      awaits_interrupt = serial::interrupt_when_empty(ring.size() > 0);
  }

  void report_loss() {
    FixedText<64> note;
    note.print("\r\n[the console dropped %zu bytes]\r\n", bytes_lost);
    if (ring.push(note.view())) bytes_lost = 0;
  }
};
alignas(kCacheLine) constinit Guarded<Output> output;

auto with_lock(auto action) {
  auto locked = output.lock();
  return action();
}

constinit WaitQueue progress;
void (*receiver)(char, serial::Damage);
void (*room_listener)();

std::atomic<bool> has_had_interrupt;
SpinLock receiving;  // keeps bytes in order between the interrupt and the thread

// Returns whether any came. The bound is for a broken port.
bool receive_waiting_bytes() {
  constexpr unsigned kMostAtOnce = 4096;
  Holding holding(receiving);
  unsigned count = 0;
  for (; count < kMostAtOnce; count++) {
    auto received = with_lock(serial::try_read);
    if (!received) break;
    receiver(received->byte, received->damage);
  }
  return count > 0;
}

class ConsoleThread final : public KernelThread, public SlabAllocated<ConsoleThread> {
  void run() override {
    for (;;) {
      Nanoseconds next = poll_input();
      next = std::min(next, serve_port());
      progress.wake_all();
      if (room_listener) room_listener();
      bool drew = with_lock(screen::draw_some);
      drew ? yield_point() : sleep_until(next);
    }
  }

  // Each returns when to look again. A port's FIFO can fill in little over a millisecond, so this
  // looks that often while someone is typing. The port's interrupt vouches for the keyboard's too,
  // since a look at a keyboard that firmware imitates stops every core.
  Nanoseconds poll_input() {
    if (has_had_interrupt.load(relaxed)) return kForever;
    bool polls_port = serial::is_present();
    if (polls_port && receive_waiting_bytes()) attentive_until_ = monotonic_now() + 10 * kSecond;
    if (!keyboard::poll() && !polls_port) return kForever;
    Nanoseconds now = monotonic_now();
    return now + (now < attentive_until_ ? kMillisecond : 20 * kMillisecond);
  }

  static Nanoseconds serve_port() {
    auto locked = output.lock();
    if (locked->bytes_lost && ring.size() < kRingSize / 2) locked->report_loss();
    locked->transmit();
    if (ring.size() == 0) return kForever;
    bool can_rely = locked->awaits_interrupt && has_had_interrupt.load(relaxed);
    return monotonic_now() + (can_rely ? 50 * kMillisecond : serial::polling_interval());
  }

  Nanoseconds attentive_until_ = 0;
};
ConsoleThread* thread;

void send_polling(std::string_view bytes) {
  ring.send_in_emergency();
  serial::write_polling(bytes);
  screen::write(bytes);
  while (screen::draw_some()) continue;
}

void add_output(std::string_view bytes, bool is_log) {
  auto locked = output.lock();
  if (!thread) return send_polling(bytes);
  screen::write(bytes);
  if (!ring.push(bytes)) locked->bytes_lost += bytes.size();
  if (is_log) locked->end_of_log = ring.tail();
  bool was_waiting = locked->awaits_interrupt;
  locked->transmit();
  if (screen::present() || (ring.size() > 0 && !was_waiting)) wake(*thread);
}

void handle_serial_interrupt() {
  receive_waiting_bytes();
  auto locked = output.lock();
  size_t before = ring.size();
  has_had_interrupt.store(true, relaxed);
  locked->transmit(true);
  auto fell_to = [&](size_t level) { return before > level && ring.size() <= level; };
  if (fell_to(kTerminalShare / 2) || fell_to(0)) wake(*thread);
}

const Hook show_log(console_hooks, [](std::string_view bytes) { add_output(bytes, true); });
const Hook show_emergency(emergency_console_hooks, send_polling);

}  // namespace

bool start() {
  bool had_screen = screen::present();
  screen::start();
  return serial::start() || screen::present() != had_screen;
}

void start_terminal(void (*receive)(char, serial::Damage), void (*on_room)()) {
  auto* made = new ConsoleThread;
  if (!made || !made->prepare("[console]")) panic("too little memory to boot");
  thread = made;
  receiver = receive;
  room_listener = on_room;
  serial::start_interrupts(handle_serial_interrupt);
  if (screen::present())
    keyboard::start_input([](char byte) { receiver(byte, serial::Damage::kNone); });
  wake(*thread);
}

void write(std::string_view bytes) { add_output(bytes, false); }

size_t bytes_queued() {
  return with_lock([] { return ring.size(); });
}
size_t room() { return kTerminalShare - std::min(bytes_queued(), kTerminalShare); }

void discard() {
  auto locked = output.lock();
  ring.truncate(locked->end_of_log);
  wake(*thread);
}

Result<> drain() {
  TRY(progress.wait([] { return bytes_queued() == 0; }));
  // No interrupt says when the port's own few bytes have gone.
  for (;;) {
    Result<> idle = sleep_for_condition([] { return with_lock(serial::is_idle); },
                                        monotonic_now() + kMillisecond, Interrupt::kAnySignal);
    if (idle.error() != ETIMEDOUT) return idle;
  }
}

void flush() {
  auto locked = output.lock();
  send_polling({});
  serial::flush_polling();
}

void configure(const serial::Line& line) {
  auto locked = output.lock();
  serial::configure(line);
}

void set_break(bool on) {
  auto locked = output.lock();
  serial::set_break(on);
}

}  // namespace console
