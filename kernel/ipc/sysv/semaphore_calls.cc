// The calls on System V semaphores.
#include "kernel/ipc/sysv/semaphore_set.hh"
#include "kernel/ipc/wait/timeout.hh"
#include "kernel/syscall/syscall.hh"

namespace {

Result<long> get_all(SemaphoreSet& set, UserOut<u16> to) {
  auto values = TRY(HeapArray<u16>::create(set.size()));
  set.get_all(values);
  return zero_or_error(to.write(values.data(), values.size()));
}

Result<long> set_all(Task& task, SemaphoreSet& set, UserIn<u16> from) {
  auto values = TRY(HeapArray<u16>::create(set.size()));
  TRY(from.read(values.data(), values.size()));
  if (std::ranges::max(values) > SEMVMX) return Error(ERANGE);
  set.set(0, values, task.process().pid());
  return 0;
}

Result<long> set_one(Task& task, int id, unsigned index, unsigned value) {
  if (value > SEMVMX) return Error(ERANGE);
  SemaphoreSet& set = *TRY(TRY(semaphore_sets.own())->find(id));
  if (index >= set.size()) return Error(EINVAL);
  TRY(set.check_access(task.credentials(), IpcObject::kWrite));
  set.set(index, std::array{static_cast<u16>(value)}, task.process().pid());
  return 0;
}

// SEM_INFO puts the numbers of sets and semaphores in two fields that Linux never used.
Result<long> report_limits(u64 address, bool with_usage) {
  seminfo info = {.semmap = SEMMAP,
                  .semmni = static_cast<int>(semaphore_limits.objects.get()),
                  .semmns = static_cast<int>(semaphore_limits.total_size.get()),
                  .semmnu = SEMMNU,
                  .semmsl = static_cast<int>(largest_semaphore_set.get()),
                  .semopm = static_cast<int>(most_semaphore_operations.get()),
                  .semume = SEMUME,
                  .semusz = with_usage ? 0 : SEMUSZ,
                  .semvmx = SEMVMX,
                  .semaem = with_usage ? 0 : SEMAEM};
  return TRY(semaphore_sets.own())->summarize(info, address, [&](SemaphoreSet& set) {
    if (with_usage) info.semusz++, info.semaem += static_cast<int>(set.size());
  });
}

}  // namespace

Result<> print_semaphore_sets(TextSink& text) {
  text.append(
      "       key      semid perms      nsems   uid   gid  cuid  cgid      otime      ctime\n");
  TRY(semaphore_sets.own())->for_each([&](SemaphoreSet& set) {
    semid64_ds status = set.status();
    set.print_name(text, status.sem_perm);
    text.print(" %10lu", status.sem_nsems);
    set.print_owners(text);
    text.print(" %10ld %10ld\n", status.sem_otime, status.sem_ctime);
  });
  return {};
}

REPEATABLE_SYSCALL(semget, int key, int count, int flags) {
  if (count < 0 || count > largest_semaphore_set.get()) return Error(EINVAL);
  return TRY(semaphore_sets.own())->get(task.credentials(), key, flags, count);
}

REPEATABLE_SYSCALL(semtimedop, int id, UserIn<sembuf> from, unsigned count,
                   UserIn<timespec> timeout) {
  Result<Nanoseconds> deadline = deadline_from(timeout);
  if (deadline.error() == EFAULT) return Error(EFAULT);
  if (count > most_semaphore_operations.get()) return Error(E2BIG);
  if (count == 0) return Error(EINVAL);
  sembuf storage[kMostSemaphoreOperations];
  TRY(from.read(storage, count));
  TRY(deadline);

  Ref<SemaphoreSet> set = TRY(TRY(semaphore_sets.own())->acquire_for(task.credentials(), id, 0));
  SemaphoreSet::Request request({storage, count}, task.process().pid());
  bool undoes = false;
  for (const sembuf& operation : request.operations) {
    if (operation.sem_num >= set->size()) return Error(EFBIG);
    undoes |= (operation.sem_flg & SEM_UNDO) != 0;
  }
  TRY(set->check_access(task.credentials(),
                        request.alters() ? IpcObject::kWrite : IpcObject::kRead));
  if (undoes) request.undo = TRY(find_undo(task, *set));
  return zero_or_error(set->operate(request, {*deadline}));
}

REPEATABLE_SYSCALL(semop, int id, UserIn<sembuf> from, unsigned count) {
  return sys_semtimedop(task, id, from, count, {});
}

REPEATABLE_SYSCALL(semctl, int id, unsigned index, int command, u64 argument) {
  if (id < 0) return Error(EINVAL);
  const Credentials& caller = task.credentials();
  IpcTable<SemaphoreSet>& table = *TRY(semaphore_sets.own());
  auto set_for = [&](u32 access) { return table.acquire_for(caller, id, access); };
  UserInOut<semid64_ds> status(argument);
  switch (command) {
    case IPC_INFO:
    case SEM_INFO: return report_limits(argument, command == SEM_INFO);
    case SEM_STAT: return table.report_at(id, caller, IpcObject::kRead, status);
    case SEM_STAT_ANY: return table.report_at(id, caller, 0, status);
    case IPC_STAT: return zero_or_error(status.store(TRY(set_for(IpcObject::kRead))->status()));
    case IPC_RMID: return zero_or_error(table.remove(caller, *TRY(set_for(0))));
    case IPC_SET: {
      ipc64_perm wanted = TRY(status.load()).sem_perm;
      return zero_or_error(TRY(set_for(0))->change_owner(caller, wanted));
    }
    case GETALL: return get_all(*TRY(set_for(IpcObject::kRead)), UserOut<u16>(argument));
    case SETALL: return set_all(task, *TRY(set_for(IpcObject::kWrite)), UserIn<u16>(argument));
    case SETVAL: return set_one(task, id, index, argument);
    case GETVAL:
    case GETPID:
    case GETNCNT:
    case GETZCNT: {
      Ref<SemaphoreSet> set = TRY(set_for(IpcObject::kRead));
      if (index >= set->size()) return Error(EINVAL);
      return set->inspect(index, command);
    }
  }
  return Error(EINVAL);
}
