// System V semaphores. Each has a cache line and a lock of its own, so operations on different
// members of a set do not meet. A call locks the members that it names in increasing order.
#include "kernel/ipc/sysv/semaphores.hh"

#include <linux/sem.h>

#include "kernel/ipc/sysv/object.hh"
#include "kernel/ipc/timeout.hh"
#include "kernel/proc/syscall.hh"

namespace {

// What to add to a semaphore when a process ends.
struct Adjustment : SlabAllocated<Adjustment> {
  Adjustment(int pid, Adjustment* next) : pid(pid), next(next) {}
  int pid, amount = 0;
  Adjustment* next;
};

struct alignas(kCacheLine) Semaphore {
  ~Semaphore() { forget_adjustments(); }

  Adjustment*& adjustment_of(int pid) {
    Adjustment** link = &adjustments;
    while (*link && (*link)->pid != pid) link = &(*link)->next;
    return *link;
  }
  void forget_adjustments() {
    while (adjustments) delete std::exchange(adjustments, adjustments->next);
  }
  void set(int new_value, int pid) {
    Holding holding(lock);
    value = new_value, last_pid = pid;
    forget_adjustments();
    announce();
  }
  void undo(int pid) {
    Holding holding(lock);
    Adjustment*& adjustment = adjustment_of(pid);
    if (!adjustment) return;
    value = std::clamp(value + adjustment->amount, 0, SEMVMX), last_pid = pid;
    delete std::exchange(adjustment, adjustment->next);
    announce();
  }
  void announce() {
    if (value == 0) times_at_zero++;
    changed.wake_all();
  }

  SpinLock lock;
  int value = 0, last_pid = 0;
  u32 times_at_zero = 0;
  std::atomic<int> awaiting_increase = 0, awaiting_zero = 0;
  long operation_time = 0;
  Adjustment* adjustments = nullptr;
  WaitQueue changed;
};

class SemaphoreSet final : public Refcounted, public IpcObject, public SlabAllocated<SemaphoreSet> {
 public:
  static Result<Ref<SemaphoreSet>> create(size_t count) {
    if (count == 0) return Error(EINVAL);
    return make_ref<SemaphoreSet>(TRY(HeapArray<Semaphore>::create(count)));
  }
  explicit SemaphoreSet(HeapArray<Semaphore> members)
      : Refcounted(Mode::kScalable), members_(std::move(members)) {}

  size_t size() const { return members_.size(); }
  void after_removal();
  Result<> operate(std::span<const sembuf> operations, int pid, Nanoseconds deadline);
  semid64_ds status() const;
  Result<long> control(Task& task, int index, int command, u64 argument);
  void undo(int pid) {
    for (Semaphore& member : members_) member.undo(pid);
  }

 private:
  Result<const sembuf*> attempt(std::span<const sembuf> operations, int pid);
  Result<> apply(const sembuf& operation, int pid);
  void revert(const sembuf& operation, int pid);
  Result<long> control_member(Task& task, Semaphore& member, int command, int value);
  Result<> set_all(UserIn<u16> from, int pid);

  HeapArray<Semaphore> members_;
};

constinit IpcTable<SemaphoreSet> sets;

void SemaphoreSet::after_removal() {
  sets.erase(*this);
  for (Semaphore& member : members_) member.changed.wake_all();
}

Result<> SemaphoreSet::apply(const sembuf& operation, int pid) {
  Semaphore& member = members_[operation.sem_num];
  int value = member.value + operation.sem_op;
  if (operation.sem_op == 0 ? value != 0 : value < 0) return Error(EAGAIN);
  if (value > SEMVMX) return Error(ERANGE);
  if (operation.sem_flg & SEM_UNDO) {
    Adjustment*& adjustment = member.adjustment_of(pid);
    if (!adjustment) adjustment = TRY(or_no_memory(new Adjustment(pid, nullptr)));
    int amount = adjustment->amount - operation.sem_op;
    if (amount < -SEMAEM - 1 || amount > SEMAEM) return Error(ERANGE);
    adjustment->amount = amount;
  }
  member.value = value;
  return {};
}

void SemaphoreSet::revert(const sembuf& operation, int pid) {
  Semaphore& member = members_[operation.sem_num];
  member.value -= operation.sem_op;
  if (operation.sem_flg & SEM_UNDO) member.adjustment_of(pid)->amount += operation.sem_op;
}

// Does all the operations or none. Returns the one that has to wait, or null.
Result<const sembuf*> SemaphoreSet::attempt(std::span<const sembuf> operations, int pid) {
  u16 storage[SEMOPM];
  std::span involved(storage, operations.size());
  std::ranges::transform(operations, storage, &sembuf::sem_num);
  std::ranges::sort(involved);
  involved = {storage, std::ranges::unique(involved).begin() - involved.begin() + size_t{0}};

  for (u16 index : involved) members_[index].lock.lock();
  AtExit unlock([&] {
    for (u16 index : involved) members_[index].lock.unlock();
  });

  for (size_t done = 0; done < operations.size(); done++) {
    Result<> applied = apply(operations[done], pid);
    if (applied) continue;
    const sembuf* failed = &operations[done];
    while (done) revert(operations[--done], pid);
    if (applied.error() == EAGAIN && !(failed->sem_flg & IPC_NOWAIT)) return failed;
    return Error(applied.error());
  }
  for (u16 index : involved) {
    members_[index].last_pid = pid;
    members_[index].operation_time = seconds_now();
    members_[index].announce();
  }
  return nullptr;
}

Result<> SemaphoreSet::operate(std::span<const sembuf> operations, int pid, Nanoseconds deadline) {
  u32 times_at_zero = members_[operations[0].sem_num].times_at_zero;
  Result<const sembuf*> outcome = attempt(operations, pid);
  while (const sembuf* blocked = TRY(outcome)) {
    Semaphore& member = members_[blocked->sem_num];
    bool only_awaits_zero = operations.size() == 1 && blocked->sem_op == 0;
    auto moved_on = [&] {
      if (removed()) {
        outcome = Error(EIDRM);
      } else if (only_awaits_zero && member.times_at_zero != times_at_zero) {
        outcome = nullptr;  // even if the value has risen again since
      } else {
        outcome = attempt(operations, pid);
      }
      return !outcome || *outcome != blocked;
    };
    auto& waiters = blocked->sem_op ? member.awaiting_increase : member.awaiting_zero;
    waiters++;
    Result<> waited = member.changed.wait(moved_on, deadline);
    waiters--;
    if (!waited) return Error(waited.error() == ETIMEDOUT ? EAGAIN : EINTR);
  }
  return {};
}

semid64_ds SemaphoreSet::status() const {
  semid64_ds status = {.sem_perm = permissions_, .sem_ctime = change_time_, .sem_nsems = size()};
  for (const Semaphore& member : members_) {
    status.sem_otime = std::max(status.sem_otime, member.operation_time);
  }
  return status;
}

Result<> SemaphoreSet::set_all(UserIn<u16> from, int pid) {
  auto values = TRY(HeapArray<u16>::create(size()));
  TRY(from.read(values.data(), size()));
  if (std::ranges::max(values) > SEMVMX) return Error(ERANGE);
  for (size_t i = 0; i < size(); i++) members_[i].set(values[i], pid);
  change_time_ = seconds_now();
  return {};
}

Result<long> SemaphoreSet::control_member(Task& task, Semaphore& member, int command, int value) {
  switch (command) {
    case GETVAL: return Holding(member.lock), member.value;
    case GETPID: return member.last_pid;
    case GETNCNT: return member.awaiting_increase.load();
    case GETZCNT: return member.awaiting_zero.load();
    case SETVAL:
      if (value < 0 || value > SEMVMX) return Error(ERANGE);
      member.set(value, task.process().pid());
      change_time_ = seconds_now();
      return 0;
  }
  return Error(EINVAL);
}

Result<long> SemaphoreSet::control(Task& task, int index, int command, u64 argument) {
  const Credentials& caller = task.credentials();
  UserInOut<semid64_ds> user_status(argument);
  if (command == IPC_RMID) return zero_or_error(sets.remove(caller, *this));
  if (command == IPC_SET) {
    return zero_or_error(change_owner(caller, TRY(user_status.load()).sem_perm));
  }

  TRY(check_access(caller, command == SETVAL || command == SETALL ? kWrite : kRead));
  switch (command) {
    case IPC_STAT: return zero_or_error(user_status.store(status()));
    case SETALL: return zero_or_error(set_all(UserIn<u16>(argument), task.process().pid()));
    case GETALL:
      for (size_t i = 0; i < size(); i++) {
        TRY((UserOut<u16>(argument) + i).store(TRY(control_member(task, members_[i], GETVAL, 0))));
      }
      return 0;
  }
  if (static_cast<size_t>(index) >= size()) return Error(EINVAL);
  return control_member(task, members_[index], command, argument);
}

// SEM_INFO puts the numbers of sets and semaphores in two fields that Linux never used.
Result<long> report_limits(u64 address, bool with_usage) {
  seminfo info = {.semmni = sets.kCapacity,
                  .semmns = sets.kCapacity * SEMMSL,
                  .semmsl = SEMMSL,
                  .semopm = SEMOPM,
                  .semvmx = SEMVMX};
  return sets.summarize(info, address, [&](SemaphoreSet& set) {
    if (with_usage) info.semusz++, info.semaem += static_cast<int>(set.size());
  });
}

}  // namespace

void undo_semaphore_operations(Process& process) {
  if (!process.undoes_semaphores) return;
  sets.for_each([&](SemaphoreSet& set) { set.undo(process.pid()); });
}

REPEATABLE_SYSCALL(semget, int key, int count, int flags) {
  if (count < 0 || count > SEMMSL) return Error(EINVAL);
  return sets.get(task.credentials(), key, flags, count);
}

REPEATABLE_SYSCALL(semtimedop, int id, UserIn<sembuf> from, unsigned count,
                   UserIn<timespec> timeout) {
  if (count > SEMOPM) return Error(E2BIG);
  if (count == 0) return Error(EINVAL);
  sembuf storage[SEMOPM];
  TRY(from.read(storage, count));
  Nanoseconds deadline = TRY(deadline_from(timeout));

  std::span operations(storage, count);
  bool alters = std::ranges::any_of(operations, &sembuf::sem_op);
  auto set =
      TRY(sets.acquire_for(task.credentials(), id, alters ? IpcObject::kWrite : IpcObject::kRead));
  Process& process = task.process();
  for (const sembuf& operation : operations) {
    if (operation.sem_num >= set->size()) return Error(EFBIG);
    if ((operation.sem_flg & SEM_UNDO) && !process.undoes_semaphores)
      process.undoes_semaphores = true;
  }
  return zero_or_error(set->operate(operations, process.pid(), deadline));
}

REPEATABLE_SYSCALL(semop, int id, UserIn<sembuf> from, unsigned count) {
  return sys_semtimedop(task, id, from, count, {});
}

REPEATABLE_SYSCALL(semctl, int id, int index, int command, u64 argument) {
  UserInOut<semid64_ds> status(argument);
  switch (command) {
    case IPC_INFO:
    case SEM_INFO: return report_limits(argument, command == SEM_INFO);
    case SEM_STAT: return sets.report_at(id, task.credentials(), IpcObject::kRead, status);
    case SEM_STAT_ANY: return sets.report_at(id, task.credentials(), 0, status);
    default: return TRY(sets.find(id))->control(task, index, command, argument);
  }
}
