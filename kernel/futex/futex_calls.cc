// The futex call, and the futexes that a thread leaves behind.
#include "kernel/futex/futex.hh"
#include "kernel/futex/futex_table.hh"
#include "kernel/syscall/retry.hh"
#include "kernel/syscall/syscall.hh"
#include "kernel/task/targets.hh"

namespace {

Result<long> wait(Task& task, u64 address, int operation, u32 expected, u32 bitset,
                  Deadline deadline);

Result<long> resume_wait(Task& task, const Restart& restart) {
  auto [address, operation, expected, bitset] = restart.arguments;
  bool on_wall = operation & FUTEX_CLOCK_REALTIME;
  return wait(task, address, operation, expected, bitset, {restart.deadline, on_wall});
}

Result<long> wait(Task& task, u64 address, int operation, u32 expected, u32 bitset,
                  Deadline deadline) {
  if (!bitset) return Error(EINVAL);
  Futex futex = TRY(Futex::at(task, address, operation & FUTEX_PRIVATE_FLAG));
  Result<> woken = futex.wait(expected, bitset, deadline);
  if (woken.error() != ERESTARTSYS || deadline.time == kForever) return zero_or_error(woken);
  task.signals.restart = {
      resume_wait, deadline.time, {address, static_cast<u64>(operation), expected, bitset}};
  return Error(ERESTART_RESTARTBLOCK);
}

// FUTEX_WAIT takes a duration, and the other commands a time.
Result<Deadline> load_deadline(UserIn<timespec> timeout, int operation) {
  if (!timeout) return Deadline{};
  Nanoseconds time = TRY(to_nanoseconds(TRY(timeout.load())));
  int command = operation & FUTEX_CMD_MASK;
  if (command == FUTEX_WAIT) return Deadline::after(time);
  return Deadline{time, operation & FUTEX_CLOCK_REALTIME || command == FUTEX_LOCK_PI};
}

// A thread that is ending has no call to run again, so it waits for each page as it goes.
template <class T>
Result<T> load_when_ready(u64 address) {
  return with_retry([&] { return UserIn<T>(address).load(); });
}

// The list is the program's, so it may be circular or lead anywhere.
Result<> walk_robust_list(Task& task) {
  robust_list_head head = TRY(load_when_ready<robust_list_head>(task.robust_list));
  auto address_of = [](robust_list* entry) { return reinterpret_cast<u64>(entry) & ~u64{1}; };
  auto abandon = [&](u64 entry) -> Result<> {
    Futex futex = TRY(Futex::at(task, entry + head.futex_offset, false));
    return with_retry([&] { return futex.abandon(task.local_tid); });
  };
  u64 pending = address_of(head.list_op_pending), entry = address_of(head.list.next);
  for (int left = ROBUST_LIST_LIMIT; entry != task.robust_list && left > 0; left--) {
    u64 next = address_of(TRY(load_when_ready<robust_list>(entry)).next);
    if (entry != pending) TRY(abandon(entry));
    entry = next;
    yield_point();
  }
  return pending ? abandon(pending) : Result<>();
}

Result<> announce_exit(Task& task) {
  TRY(write_through(task, [&] { return UserOut<u32>(task.clear_child_tid).store(0); }));
  TRY(Futex::at(task, task.clear_child_tid, false)).wake(1);
  return {};
}

}  // namespace

// A dying thread has nobody to report a bad address to.
void abandon_robust_locks(Task& task) {
  if (task.robust_list && task.address_space) static_cast<void>(walk_robust_list(task));
  task.robust_list = 0;
}

void release_futexes(Task& task) {
  abandon_robust_locks(task);
  abandon_pi_locks(task.tid);
  // If nobody else has the space, the store would only cost a fault.
  if (task.clear_child_tid && task.address_space && !task.space().unique())
    static_cast<void>(announce_exit(task));
  task.clear_child_tid = 0;
}

// The fourth argument is a timeout for the commands that wait, and a count for the others.
[[gnu::flatten]] SYSCALL(futex, u64 address, int operation, u32 value, u64 fourth, u64 second,
                         u32 last) {
  int command = operation & FUTEX_CMD_MASK;
  auto futex = [&](u64 at) { return Futex::at(task, at, operation & FUTEX_PRIVATE_FLAG); };
  auto deadline = [&] { return load_deadline(UserIn<timespec>(fourth), operation); };
  if (operation & FUTEX_CLOCK_REALTIME && command != FUTEX_WAIT_BITSET &&
      command != FUTEX_LOCK_PI2 && command != FUTEX_WAIT_REQUEUE_PI) {
    if (command == FUTEX_WAIT || command == FUTEX_LOCK_PI) TRY(deadline());
    return Error(ENOSYS);
  }

  switch (command) {
    case FUTEX_WAIT: last = FUTEX_BITSET_MATCH_ANY; [[fallthrough]];
    case FUTEX_WAIT_BITSET: return wait(task, address, operation, value, last, TRY(deadline()));
    case FUTEX_WAKE: last = FUTEX_BITSET_MATCH_ANY; [[fallthrough]];
    case FUTEX_WAKE_BITSET:
      if (!last) return Error(EINVAL);
      return TRY(futex(address)).wake(value, last);
    case FUTEX_REQUEUE:
    case FUTEX_CMP_REQUEUE: {
      int wakes = static_cast<int>(value), moves = static_cast<int>(fourth);
      if (wakes < 0 || moves < 0) return Error(EINVAL);
      std::optional<u32> expected;
      if (command == FUTEX_CMP_REQUEUE) expected = last;
      return TRY(futex(address)).requeue(TRY(futex(second)), wakes, moves, expected);
    }
    case FUTEX_WAKE_OP:
      return TRY(futex(address)).wake_and_operate(value, TRY(futex(second)), fourth, last);
    case FUTEX_LOCK_PI:
    case FUTEX_LOCK_PI2: {
      Deadline until = TRY(deadline());
      Result<> locked = TRY(futex(address)).lock(until);
      return locked.error() == ERESTARTSYS ? Error(ERESTARTNOINTR) : zero_or_error(locked);
    }
    case FUTEX_TRYLOCK_PI: return zero_or_error(TRY(futex(address)).lock({}));
    case FUTEX_UNLOCK_PI:
      if ((TRY(UserIn<int>(address).load()) & FUTEX_TID_MASK) != task.local_tid)
        return Error(EPERM);
      return zero_or_error(TRY(futex(address)).unlock());
    case FUTEX_WAIT_REQUEUE_PI: {
      Deadline until = TRY(deadline());
      if (address == second) return Error(EINVAL);
      return zero_or_error(TRY(futex(address)).wait_then_lock(value, TRY(futex(second)), until));
    }
    case FUTEX_CMP_REQUEUE_PI:
      if (value != 1 || static_cast<int>(fourth) < 0 || address == second) return Error(EINVAL);
      return TRY(futex(address)).requeue_to_lock(last, TRY(futex(second)), u64{1} + u32(fourth));
    default: return Error(ENOSYS);
  }
}

SYSCALL(set_robust_list, u64 head, size_t size) {
  if (size != sizeof(robust_list_head)) return Error(EINVAL);
  task.robust_list = head;
  return 0;
}

SYSCALL(get_robust_list, int tid, UserOut<u64> head, UserOut<size_t> size) {
  Borrowed<Task> target = TRY(task_named(task, tid));
  if (!may_inspect(task, *target, &Credentials::Ids::real)) return Error(EPERM);
  TRY(size.store(sizeof(robust_list_head)));
  return zero_or_error(head.store(target->robust_list));
}
