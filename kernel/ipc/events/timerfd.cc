// A timer fires once, to wake its readers. The read counts the periods that have passed and sets it
// going again, so a timer that nobody reads costs nothing.

#include <linux/timerfd.h>

#include "kernel/ipc/wait/blocking.hh"
#include "kernel/lib/format.hh"
#include "kernel/log/unimplemented.hh"
#include "kernel/sync/seqlock.hh"
#include "kernel/syscall/syscall.hh"
#include "kernel/task/clock_id.hh"
#include "kernel/time/timer.hh"

namespace {

constexpr int kSettingFlags = TFD_TIMER_ABSTIME | TFD_TIMER_CANCEL_ON_SET;

bool is_wall_clock(int clock) { return clock == CLOCK_REALTIME || clock == CLOCK_REALTIME_ALARM; }

class TimerFile final : public File, Timer, public SlabAllocated<TimerFile> {
 public:
  static constexpr FileType kType = {.transfers = kMayRead};

  TimerFile(int clock, int flags);
  const FileType& file_type() const override { return kType; }
  Identity identity() const override { return {"anon_inode:[timerfd]"}; }
  void print_details(TextSink& text) override;
  Result<u64> seek(i64, int) override { return 0; }
  Result<size_t> read(IoBuffer& to) override;
  Result<long> ioctl(u32 request, u64) override {
    constexpr u32 kSetTicks = _IOW('T', 0, u64);
    if (request == kSetTicks) return UNIMPLEMENTED(ENOTTY, "ioctl", "setting a timerfd's count");
    return Error(ENOTTY);
  }
  u32 poll(Poller* poller) override {
    if (poller) poller->watch(expired_);
    return is_due() ? POLLIN : 0;
  }

  itimerspec get() { return describe(snapshot()); }
  // Gives the old setting, unless `old` is null.
  void set(Nanoseconds value, Nanoseconds period, int flags, itimerspec* old);
  void follow_wall_clock();

  ListLink<TimerFile> wall_link;

 private:
  struct Setting {
    Nanoseconds next = kForever, period = 0;
    bool on_wall = false;  // or else `next` is on the monotonic clock
    bool cancels = false;  // when the wall clock is set

    bool operator==(const Setting&) const = default;
  };
  struct Schedule {
    Nanoseconds due, period;

    u64 periods_passed(Nanoseconds now) const {
      return now < due ? 0 : 1 + (period ? (now - due) / period : 0);
    }
  };

  void closed() override;
  Nanoseconds fire(Nanoseconds) override {
    expired_.wake_all(POLLIN);
    return kForever;
  }
  bool is_due() const { return canceled_ || monotonic_now() >= due_; }
  Schedule snapshot() {
    return setting_.read([&](const Setting& setting) { return Schedule{due_, setting.period}; });
  }
  static itimerspec describe(Schedule schedule);
  void schedule(const Setting& setting);
  Result<bool> collect(IoBuffer& to);

  const int clock_;
  const bool wall_clock_;
  const unsigned home_core_ = this_core();  // whose list has it, if it is on the wall clock
  std::atomic<int> last_flags_ = 0;         // only /proc shows them

  // The lock guards changes to the next three too.
  alignas(kCacheLine) SeqGuarded<Setting> setting_;
  std::atomic<Nanoseconds> due_ = kForever;  // the next expiry, on the monotonic clock
  std::atomic<bool> canceled_ = false;
  bool closed_ = false;  // though a call may still have borrowed it

  WaitQueue expired_;
};

struct alignas(kCacheLine) WallTimers : Guarded<List<TimerFile, &TimerFile::wall_link>> {};
PER_CORE PerCore<WallTimers> wall_timers;

TimerFile::TimerFile(int clock, int flags)
    : File(O_RDWR | (flags & TFD_NONBLOCK), LastClose::kObserved),
      clock_(clock),
      wall_clock_(is_wall_clock(clock)) {
  if (wall_clock_) wall_timers->lock()->push_back(this);
}

void TimerFile::closed() {
  if (wall_clock_) wall_timers.on(home_core_).lock()->remove(this);
  auto setting = setting_.lock();
  closed_ = true;
  cancel();
}

void TimerFile::schedule(const Setting& setting) {
  cancel();
  Nanoseconds due = Deadline{setting.next, setting.on_wall}.monotonic();
  due_.store(due, relaxed);
  if (!closed_) start(due);
}

itimerspec TimerFile::describe(Schedule schedule) {
  auto [due, period] = schedule;
  Nanoseconds now = monotonic_now(), left = due == kForever ? 0 : due - now;
  if (due <= now) left = period ? period - (now - due) % period : 0;
  return {.it_interval = to_timespec(period), .it_value = to_timespec(left)};
}

void TimerFile::print_details(TextSink& text) {
  Schedule current = snapshot();
  auto [period, left] = describe(current);
  text.print("clockid: %d\nticks: %lu\nsettime flags: 0%o\n", clock_,
             current.periods_passed(monotonic_now()), last_flags_.load(relaxed));
  text.print("it_value: (%ld, %ld)\nit_interval: (%ld, %ld)\n", left.tv_sec, left.tv_nsec,
             period.tv_sec, period.tv_nsec);
}

void TimerFile::set(Nanoseconds value, Nanoseconds period, int flags, itimerspec* old) {
  if (last_flags_.load(relaxed) != flags) last_flags_.store(flags, relaxed);
  bool absolute = flags & TFD_TIMER_ABSTIME;
  Setting wanted = {.period = period, .cancels = flags == kSettingFlags};
  if (value) wanted.next = absolute ? value : later_by(monotonic_now(), value);
  wanted.on_wall = value && absolute && wall_clock_;

  // An event loop often sets the time that is set already.
  auto is_unchanged = [&](const Setting& setting) {
    if (setting != wanted || canceled_ || is_due()) return false;
    if (old) *old = describe({due_, period});
    return true;
  };
  if ((absolute || !value) && setting_.read(is_unchanged)) return;

  auto setting = setting_.lock();
  if (old) *old = describe({due_, setting->period});
  *setting = wanted;
  canceled_.store(false, relaxed);
  schedule(wanted);
}

void TimerFile::follow_wall_clock() {
  auto setting = setting_.lock();
  schedule(*setting);
  if (!setting->cancels) return;
  canceled_ = true;
  expired_.wake_all(POLLIN);
}

// Returns false if the timer has yet to expire.
Result<bool> TimerFile::collect(IoBuffer& to) {
  if (!is_due()) return false;
  auto setting = setting_.lock();
  if (canceled_.exchange(false)) return Error(ECANCELED);
  u64 count = Schedule{due_, setting->period}.periods_passed(monotonic_now());
  if (count == 0) return false;
  TRY(to.put(&count, sizeof count));
  setting->next = setting->period
                      ? later_by(setting->next + (count - 1) * setting->period, setting->period)
                      : kForever;
  schedule(*setting);
  return true;
}

Result<size_t> TimerFile::read(IoBuffer& to) {
  if (to.remaining() < sizeof(u64)) return Error(EINVAL);
  Blocking blocking(*this, to);
  while (!TRY(collect(to))) TRY(blocking.until(expired_, [&] { return is_due(); }));
  return to.done();
}

Result<TimerFile*> timer_at(Task& task, int fd) {
  auto* timer = TRY(task.fds().get(fd))->as<TimerFile>();
  if (!timer) return Error(EINVAL);
  return timer;
}

const Hook follow_wall_clock(clock_set_hooks, [] {
  for (unsigned core = 0; core < core_count(); core++) {
    auto timers = wall_timers.on(core).lock();
    for (TimerFile& timer : *timers) timer.follow_wall_clock();
  }
});

}  // namespace

REPEATABLE_SYSCALL(timerfd_create, int clock, int flags) {
  bool monotonic =
      clock == CLOCK_MONOTONIC || clock == CLOCK_BOOTTIME || clock == CLOCK_BOOTTIME_ALARM;
  if ((!is_wall_clock(clock) && !monotonic) || flags & ~(TFD_CLOEXEC | TFD_NONBLOCK))
    return Error(EINVAL);
  bool is_alarm = clock == CLOCK_REALTIME_ALARM || clock == CLOCK_BOOTTIME_ALARM;
  if (is_alarm && !task.credentials().can(CAP_WAKE_ALARM)) return Error(EPERM);
  return task.fds().add(TRY(make_ref<TimerFile>(clock, flags)), flags);
}

[[gnu::flatten]] SYSCALL(timerfd_settime, int fd, int flags, UserIn<itimerspec> wanted,
                         UserOut<itimerspec> old) {
  itimerspec setting = TRY(wanted.load());
  if (flags & ~kSettingFlags) return Error(EINVAL);
  Nanoseconds value = TRY(to_nanoseconds(setting.it_value));
  Nanoseconds period = TRY(to_nanoseconds(setting.it_interval));
  itimerspec previous;
  TRY(timer_at(task, fd))->set(value, period, flags, old ? &previous : nullptr);
  return zero_or_error(old.store_unless_null(previous));
}

SYSCALL(timerfd_gettime, int fd, UserOut<itimerspec> setting) {
  return zero_or_error(setting.store(TRY(timer_at(task, fd))->get()));
}
