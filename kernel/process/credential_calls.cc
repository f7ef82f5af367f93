// User and group IDs. As on Linux these calls change one thread, and the C library does the rest.
#include <linux/limits.h>

#include "kernel/syscall/syscall.hh"

namespace {

using Ids = Credentials::Ids;
using Which = Ids Credentials::*;
constexpr Which kUser = &Credentials::user, kGroup = &Credentials::group;
constexpr u32 kUnchanged = -1;

bool is_among(u32 id, std::initializer_list<u32> ids) {
  return id == kUnchanged || std::ranges::find(ids, id) != ids.end();
}

// Moves the task to its new user's count. As on Linux, going over the limit fails the next execve.
void change_account(Task& task, const Credentials& credentials) {
  Process& process = task.process();
  task.exceeded_task_limit =
      credentials.account->exceeds(UserAccount::kTasks, process.limit(RLIMIT_NPROC));
  task.charge() = credentials.charge_for_task();
}

bool may_choose(const Task& task, Which which) {
  return task.credentials().can(which == kUser ? CAP_SETUID : CAP_SETGID);
}

Result<> replace_ids(Task& task, Which which, Ids ids, bool only_for_files = false) {
  Ids old = task.credentials().*which;
  if (ids == old) return {};
  Ref<Credentials> credentials = TRY(task.credentials().copy());
  if (which == kGroup) {
    credentials->group = ids;
  } else {
    only_for_files ? credentials->set_user_for_files(ids.fs) : credentials->set_user(ids);
  }
  if (which == kUser && ids.real != old.real) {
    credentials->account = TRY(UserAccount::of(ids.real));
    change_account(task, *credentials);
  }
  if (ids.effective != old.effective || ids.fs != old.fs) {
    task.space().image.dumpable = false;  // it may hold what only the old identity should see
    task.signals.parent_death_signal.store(0, relaxed);
    std::atomic_thread_fence(release);  // pairs with may_inspect()
  }
  task.identity = std::move(credentials);
  return {};
}

Result<long> change_ids(Task& task, Which which, Ids wanted, bool allowed) {
  if (!allowed && !may_choose(task, which)) return Error(EPERM);
  Ids ids = task.credentials().*which;
  for (u32 Ids::* field : {&Ids::real, &Ids::effective, &Ids::saved}) {
    if (wanted.*field != kUnchanged) ids.*field = wanted.*field;
  }
  ids.fs = ids.effective;
  return zero_or_error(replace_ids(task, which, ids));
}

Result<long> set_id(Task& task, Which which, u32 id) {
  if (id == kUnchanged) return Error(EINVAL);
  if (may_choose(task, which)) return change_ids(task, which, {id, id, id}, true);
  Ids old = task.credentials().*which;
  return change_ids(task, which, {kUnchanged, id, kUnchanged}, is_among(id, {old.real, old.saved}));
}

Result<long> set_real_and_effective(Task& task, Which which, u32 real, u32 effective) {
  Ids old = task.credentials().*which, wanted = {real, effective, kUnchanged};
  if (real != kUnchanged || !is_among(effective, {old.real})) {
    wanted.saved = effective == kUnchanged ? old.effective : effective;
  }
  return change_ids(task, which, wanted,
                    is_among(real, {old.real, old.effective}) &&
                        is_among(effective, {old.real, old.effective, old.saved}));
}

Result<long> set_all(Task& task, Which which, Ids wanted) {
  Ids old = task.credentials().*which;
  // As on Linux, a call that names no effective ID and changes no other spares the one for files.
  if (wanted.effective == kUnchanged && is_among(wanted.real, {old.real}) &&
      is_among(wanted.saved, {old.saved})) {
    return 0;
  }
  auto has = [&](u32 id) { return is_among(id, {old.real, old.effective, old.saved}); };
  return change_ids(task, which, wanted,
                    has(wanted.real) && has(wanted.effective) && has(wanted.saved));
}

Result<long> get_all(Ids ids, UserOut<u32> real, UserOut<u32> effective, UserOut<u32> saved) {
  TRY(real.store(ids.real));
  TRY(effective.store(ids.effective));
  return zero_or_error(saved.store(ids.saved));
}

// Returns the old ID. As on Linux, that is all that a forbidden change does.
Result<long> set_id_for_files(Task& task, Which which, u32 id) {
  Ids ids = task.credentials().*which;
  u32 old = std::exchange(ids.fs, id);
  bool allowed = may_choose(task, which) || is_among(id, {ids.real, ids.effective, ids.saved});
  if (allowed && id != kUnchanged) TRY(replace_ids(task, which, ids, true));
  return old;
}

}  // namespace

SYSCALL(getuid) { return task.credentials().user.real; }
SYSCALL(geteuid) { return task.credentials().user.effective; }
SYSCALL(getgid) { return task.credentials().group.real; }
SYSCALL(getegid) { return task.credentials().group.effective; }

SYSCALL(getresuid, UserOut<u32> real, UserOut<u32> effective, UserOut<u32> saved) {
  return get_all(task.credentials().user, real, effective, saved);
}
SYSCALL(getresgid, UserOut<u32> real, UserOut<u32> effective, UserOut<u32> saved) {
  return get_all(task.credentials().group, real, effective, saved);
}

REPEATABLE_SYSCALL(setuid, u32 id) { return set_id(task, kUser, id); }
REPEATABLE_SYSCALL(setgid, u32 id) { return set_id(task, kGroup, id); }

REPEATABLE_SYSCALL(setreuid, u32 real, u32 effective) {
  return set_real_and_effective(task, kUser, real, effective);
}
REPEATABLE_SYSCALL(setregid, u32 real, u32 effective) {
  return set_real_and_effective(task, kGroup, real, effective);
}

REPEATABLE_SYSCALL(setresuid, u32 real, u32 effective, u32 saved) {
  return set_all(task, kUser, {real, effective, saved});
}
REPEATABLE_SYSCALL(setresgid, u32 real, u32 effective, u32 saved) {
  return set_all(task, kGroup, {real, effective, saved});
}

REPEATABLE_SYSCALL(setfsuid, u32 id) { return set_id_for_files(task, kUser, id); }
REPEATABLE_SYSCALL(setfsgid, u32 id) { return set_id_for_files(task, kGroup, id); }

SYSCALL(getgroups, int capacity, UserOut<u32> out) {
  const HeapArray<u32>& groups = task.credentials().extra_groups;
  if (capacity == 0) return groups.size();
  if (capacity < static_cast<int>(groups.size())) return Error(EINVAL);
  TRY(out.write(groups.data(), groups.size()));
  return groups.size();
}

REPEATABLE_SYSCALL(setgroups, unsigned count, UserIn<u32> given) {
  if (!task.credentials().can(CAP_SETGID)) return Error(EPERM);
  if (count > NGROUPS_MAX) return Error(EINVAL);
  HeapArray<u32> groups;
  if (count != 0) groups = TRY(HeapArray<u32>::create(count));
  TRY(given.read(groups.data(), count));
  std::ranges::make_heap(groups);
  std::ranges::sort_heap(groups);
  if (std::ranges::binary_search(groups, kUnchanged)) return Error(EINVAL);

  Ref<Credentials> credentials = TRY(task.credentials().copy());
  credentials->extra_groups = std::move(groups);
  task.identity = std::move(credentials);
  return 0;
}
