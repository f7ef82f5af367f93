// A timer fires once, to wake its readers. The read counts the periods that have passed and sets it
// going again, so a timer that nobody reads costs nothing.

#include <linux/timerfd.h>

#include "kernel/ipc/wait/blocking.hh"
#include "kernel/lib/format.hh"
#include "kernel/log/unimplemented.hh"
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

  itimerspec get() { return describe_setting(*setting_.lock()); }
  // Returns the old setting.
  itimerspec set(Nanoseconds value, Nanoseconds period, int flags);
  void follow_wall_clock();

  ListLink<TimerFile> wall_link;

 private:
  struct Setting {
    Deadline next;
    Nanoseconds period = 0;
    int flags = 0;
  };

  void closed() override;
  Nanoseconds fire(Nanoseconds) override {
    expired_.wake_all(POLLIN);
    return kForever;
  }
  bool is_due() const { return canceled_ || monotonic_now() >= due_; }
  u64 periods_passed(const Setting& setting, Nanoseconds now) const;
  itimerspec describe_setting(const Setting& setting) const;
  void schedule(const Setting& setting);
  Result<bool> collect(IoBuffer& to);

  const int clock_;
  const bool wall_clock_;

  std::atomic<bool> canceled_ = false;
  Guarded<Setting> setting_;
  std::atomic<Nanoseconds> due_ = kForever;  // the next expiry, on the monotonic clock

  WaitQueue expired_;
};

constinit Guarded<List<TimerFile, &TimerFile::wall_link>> wall_timers;

TimerFile::TimerFile(int clock, int flags)
    : File(O_RDWR | (flags & TFD_NONBLOCK), LastClose::kUnobserved),
      clock_(clock),
      wall_clock_(is_wall_clock(clock)) {
  if (wall_clock_) wall_timers.lock()->push_back(this);
}

void TimerFile::closed() {
  if (wall_clock_) wall_timers.lock()->remove(this);
  cancel();
}

void TimerFile::schedule(const Setting& setting) {
  cancel();
  due_ = setting.next.monotonic();
  start(due_);
}

u64 TimerFile::periods_passed(const Setting& setting, Nanoseconds now) const {
  return now < due_ ? 0 : 1 + (setting.period ? (now - due_) / setting.period : 0);
}

itimerspec TimerFile::describe_setting(const Setting& setting) const {
  Nanoseconds now = monotonic_now(), left = due_ == kForever ? 0 : due_ - now;
  if (due_ <= now) left = setting.period ? setting.period - (now - due_) % setting.period : 0;
  return {.it_interval = to_timespec(setting.period), .it_value = to_timespec(left)};
}

void TimerFile::print_details(TextSink& text) {
  auto setting = setting_.lock();
  auto [period, left] = describe_setting(*setting);
  text.print("clockid: %d\nticks: %lu\nsettime flags: 0%o\n", clock_,
             periods_passed(*setting, monotonic_now()), setting->flags);
  text.print("it_value: (%ld, %ld)\nit_interval: (%ld, %ld)\n", left.tv_sec, left.tv_nsec,
             period.tv_sec, period.tv_nsec);
}

itimerspec TimerFile::set(Nanoseconds value, Nanoseconds period, int flags) {
  auto setting = setting_.lock();
  itimerspec old = describe_setting(*setting);
  bool absolute = flags & TFD_TIMER_ABSTIME;
  setting->next = value == 0 ? Deadline()
                  : absolute ? Deadline{value, wall_clock_}
                             : Deadline::after(value);
  setting->period = period;
  setting->flags = flags;
  canceled_ = false;
  schedule(*setting);
  return old;
}

void TimerFile::follow_wall_clock() {
  auto setting = setting_.lock();
  schedule(*setting);
  if (setting->flags != kSettingFlags) return;
  canceled_ = true;
  expired_.wake_all(POLLIN);
}

// Returns false if the timer has yet to expire.
Result<bool> TimerFile::collect(IoBuffer& to) {
  auto setting = setting_.lock();
  if (canceled_.exchange(false)) return Error(ECANCELED);
  u64 count = periods_passed(*setting, monotonic_now());
  if (count == 0) return false;
  TRY(to.put(&count, sizeof count));
  setting->next.time =
      setting->period
          ? later_by(setting->next.time + (count - 1) * setting->period, setting->period)
          : kForever;
  schedule(*setting);
  return true;
}

Result<size_t> TimerFile::read(IoBuffer& to) {
  if (to.remaining() < sizeof(u64)) return Error(EINVAL);
  Ref<File> held = TRY(hold());  // or the timer could start after closed()
  Blocking blocking(*this, to);
  while (!TRY(collect(to))) TRY(blocking.until(expired_, [&] { return is_due(); }));
  return to.done();
}

Result<Ref<TimerFile>> hold_timer(Task& task, int fd) {
  auto* timer = TRY(task.fds().get(fd))->as<TimerFile>();
  if (!timer) return Error(EINVAL);
  if (!timer->try_ref()) return Error(EBADF);
  return Ref<TimerFile>::adopt(timer);
}

const Hook follow_wall_clock(clock_set_hooks, [] {
  auto timers = wall_timers.lock();
  for (TimerFile& timer : *timers) timer.follow_wall_clock();
});

}  // namespace

REPEATABLE_SYSCALL(timerfd_create, int clock, int flags) {
  bool monotonic =
      clock == CLOCK_MONOTONIC || clock == CLOCK_BOOTTIME || clock == CLOCK_BOOTTIME_ALARM;
  if ((!is_wall_clock(clock) && !monotonic) || flags & ~(TFD_CLOEXEC | TFD_NONBLOCK))
    return Error(EINVAL);
  bool is_alarm = clock == CLOCK_REALTIME_ALARM || clock == CLOCK_BOOTTIME_ALARM;
  if (is_alarm && !task.credentials().privileged()) return Error(EPERM);
  return task.fds().add(TRY(make_ref<TimerFile>(clock, flags)), flags);
}

SYSCALL(timerfd_settime, int fd, int flags, UserIn<itimerspec> wanted, UserOut<itimerspec> old) {
  itimerspec setting = TRY(wanted.load());
  if (flags & ~kSettingFlags) return Error(EINVAL);
  Nanoseconds value = TRY(to_nanoseconds(setting.it_value));
  Nanoseconds period = TRY(to_nanoseconds(setting.it_interval));
  return zero_or_error(old.store_unless_null(TRY(hold_timer(task, fd))->set(value, period, flags)));
}

SYSCALL(timerfd_gettime, int fd, UserOut<itimerspec> setting) {
  return zero_or_error(setting.store(TRY(hold_timer(task, fd))->get()));
}
