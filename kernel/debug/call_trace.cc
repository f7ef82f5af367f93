// /dev/ktrace, which one process may have open at a time. Writing a process's ID to it starts the
// trace of that process and its descendants, the writer excepted. Reading gives two lines a call:
//
//   12 close(fd=3)
//   12 = 0
//
// A traced task waits for the reader, so no line is lost. While nothing is traced, system calls do
// not come this way.
#include "kernel/debug/call_trace.hh"

#include <linux/major.h>

#include "fs/devfs/devices.hh"
#include "kernel/debug/call_format.hh"
#include "kernel/ipc/wait/blocking.hh"
#include "kernel/lib/ring.hh"
#include "kernel/syscall/syscall.hh"
#include "kernel/task/pid_namespace.hh"

namespace {

using Line = FixedText<2048>;

Guarded<Ring<char, 1 << 15>> unread;
WaitQueue filled, drained;
std::atomic<bool> is_open;
std::atomic<int> root, tracer;  // process IDs, or zero

bool is_traced(const Task& task) {
  int wanted = root.load(relaxed);
  if (wanted == 0 || task.process().pid() == tracer.load(relaxed)) return false;
  for (const Process* process = &task.process(); process; process = process->parent().get()) {
    if (process->pid() == wanted) return true;
  }
  return false;
}

void add_line(std::string_view line) {
  auto added_or_over = [&] {
    auto ring = unread.lock();
    if (root == 0) return true;
    if (ring->room() <= line.size()) return false;
    ring->push(line);
    ring->push('\n');
    return true;
  };
  if (drained.wait(added_or_over, kForever, Interrupt::kFatalSignal)) filled.wake_all(kInputReady);
}

// Not inlined, so that its line is off the stack while the call runs.
[[gnu::noinline]] void trace_entry(const TrapFrame& frame) {
  Line line;
  line.print("%d ", current_task().tid);
  print_call(line, frame);
  current_thread().blocker = nullptr;  // a string that was not loaded is shown as an address
  add_line(line.view());
}

long trace_call(const TrapFrame& frame) {
  if (!is_traced(current_task())) return run_syscall(frame);
  trace_entry(frame);
  long result = run_syscall(frame);
  FixedText<48> line;
  line.print("%d = %ld", current_task().tid, result);
  if (is_traced(current_task())) add_line(line.view());
  return result;
}

class Trace final : public File, public SlabAllocated<Trace> {
 public:
  explicit Trace(int flags) : File(flags, LastClose::kObserved) {}

  Result<size_t> write(IoBuffer& from) override {
    std::array<char, 9> digits;
    if (from.remaining() > digits.size()) return Error(EINVAL);
    TRY(from.get(digits.data(), from.remaining()));
    std::string_view text(digits.data(), from.done());
    std::optional<u64> pid = take_decimal(text);
    if (!pid || !(text.empty() || text == "\n")) return Error(EINVAL);
    int id = id_from_caller(static_cast<int>(*pid));
    if (!find_process(id)) return Error(ESRCH);

    Ref<File> open = TRY(hold());
    auto ring = unread.lock();
    tracer = current_task().process().pid();
    root = id;
    intercept_syscalls(trace_call);
    return from.done();
  }

  Result<size_t> read(IoBuffer& to) override {
    for (Blocking blocking(*this, to); to.remaining() > 0 && to.done() == 0;) {
      if (!has_lines()) TRY(blocking.until(filled, has_lines));
      auto ring = unread.lock();
      std::span run = ring->front_run();
      TRY(to.put(run.data(), std::min(run.size(), to.remaining())));
      ring->drop_front(to.done());
    }
    drained.wake_all();
    return to.done();
  }

  u32 poll(Poller* poller) override {
    if (poller) poller->watch(filled);
    return kOutputReady | (has_lines() ? kInputReady : 0);
  }

 private:
  static bool has_lines() { return !unread.lock()->empty(); }

  void closed() override {
    {
      auto ring = unread.lock();
      intercept_syscalls(nullptr);
      root = 0;
      ring->clear();
    }
    drained.wake_all();
    is_open = false;
  }
};

Result<Ref<File>> open_trace(u32, int flags) {
  if (!current_task().credentials().can(CAP_SYS_ADMIN)) return Error(EPERM);
  if (is_open.exchange(true)) return Error(EBUSY);
  Result<Ref<File>> file = make_ref<Trace>(flags);
  if (!file) is_open = false;
  return file;
}

}  // namespace

void add_trace_device() {
  constexpr u32 kDevice = device_number(MISC_MAJOR, 240);  // the first of those for local use
  add_device("ktrace", kDevice, 0600, open_trace);
}
