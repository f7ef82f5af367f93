#include "kernel/ipc/sysv/semaphore_set.hh"

#include "kernel/ipc/wait/timeout.hh"

PER_CORE PerCore<unsigned> first_free_set;
constinit SemaphoreTables semaphore_sets;

Undo::Undo(SemaphoreSet& set, HeapArray<short> amounts) : set(set), amounts(std::move(amounts)) {}
Undo::~Undo() = default;

// Holds some members, or the whole set.
class SemaphoreSet::Locked : ::Pinned {
 public:
  // The indices are in increasing order. None stands for the whole.
  [[gnu::noinline]] explicit Locked(SemaphoreSet& set, std::span<const u16> indices = {})
      : set_(set), indices_(indices) {
    if (indices.empty()) {
      take_whole();
      return;
    }
    for (;;) {
      for (u16 index : indices) set.members_[index].lock.lock();
      if (!set.is_whole_.load(acquire)) return;  // pairs with the destructor
      unlock_members();
      set.whole_lock_.lock();
      if (set.is_whole_.load(relaxed)) break;
      set.whole_lock_.unlock();
    }
    indices_ = {};
  }
  ~Locked() {
    if (!is_whole()) {
      unlock_members();
      return;
    }
    set_.is_whole_.store(!set_.whole_waiters_.empty(), release);
    set_.whole_lock_.unlock();
  }
  bool is_whole() const { return indices_.empty(); }

 private:
  void take_whole() {
    set_.whole_lock_.lock();
    if (set_.is_whole_.exchange(true)) return;
    for (Member& member : set_.members_) Holding await_holder(member.lock);
  }
  void unlock_members() {
    for (u16 index : indices_) set_.members_[index].lock.unlock();
  }

  SemaphoreSet& set_;
  std::span<const u16> indices_;
};

SemaphoreSet::SemaphoreSet() : Refcounted(Mode::kScalable) {}

Result<Ref<SemaphoreSet>> SemaphoreSet::create(size_t count, int) {
  if (count == 0) return Error(EINVAL);
  Ref<SemaphoreSet> set = TRY(make_ref<SemaphoreSet>());
  set->members_ = TRY(HeapArray<Member>::create(count));
  return set;
}

void SemaphoreSet::after_removal() {
  free_identifier();
  auto dismiss = [](Queue& queue) {
    queue.altering.take_all_from(queue.watching);
    while (Request* request = queue.altering.pop_front()) request->finish(Error(EIDRM));
  };
  Locked locked(*this);
  for (Member& member : members_) dismiss(member.waiters);
  dismiss(whole_waiters_);
}

semid64_ds SemaphoreSet::status() const {
  semid64_ds status = {.sem_perm = permissions(), .sem_ctime = change_time(), .sem_nsems = size()};
  for (const Member& member : members_)
    status.sem_otime = std::max(status.sem_otime, member.operation_time);
  return status;
}

// Operations.

Result<> SemaphoreSet::apply(const sembuf& operation, Undo* undo) {
  Member& member = members_[operation.sem_num];
  int value = member.value + operation.sem_op;
  if (operation.sem_op == 0 ? value != 0 : value < 0) return Error(EAGAIN);
  if (value > SEMVMX) return Error(ERANGE);
  if (operation.sem_flg & SEM_UNDO) {
    int amount = undo->amounts[operation.sem_num] - operation.sem_op;
    if (amount < -SEMAEM - 1 || amount > SEMAEM) return Error(ERANGE);
    undo->amounts[operation.sem_num] = amount;
  }
  member.value = value;
  return {};
}

void SemaphoreSet::revert(const sembuf& operation, Undo* undo) {
  members_[operation.sem_num].value -= operation.sem_op;
  if (operation.sem_flg & SEM_UNDO) undo->amounts[operation.sem_num] += operation.sem_op;
}

// Does all the operations or none. If one has to wait, it becomes `blocked`.
Result<> SemaphoreSet::attempt(Request& request) {
  request.blocked = nullptr;
  if (removed()) return Error(EIDRM);
  std::span operations = request.operations;
  for (size_t done = 0; done < operations.size(); done++) {
    const sembuf& operation = operations[done];
    Result<> applied = apply(operation, request.undo);
    if (applied) continue;
    while (done) revert(operations[--done], request.undo);
    if (applied.error() == EAGAIN && !(operation.sem_flg & IPC_NOWAIT))
      request.blocked = &operation;
    return applied;
  }
  for (const sembuf& operation : operations) {
    members_[operation.sem_num].last_pid = request.pid;
    members_[operation.sem_num].operation_time = seconds_now();
  }
  return {};
}

Result<> SemaphoreSet::operate(Request& request, Deadline deadline) {
  u16 storage[kMostSemaphoreOperations];
  std::span involved(storage, request.operations.size());
  std::ranges::transform(request.operations, storage, &sembuf::sem_num);
  std::ranges::sort(involved);
  involved = involved.first(std::ranges::unique(involved).begin() - involved.begin());

  Requests* list = nullptr;
  while (!list) {
    Locked locked(*this, involved);
    Result<> outcome = attempt(request);
    if (outcome) serve_after(request), serve_whole();
    if (!request.blocked) return outcome;
    if (deadline.time == kAtOnce) return Error(EAGAIN);
    if (request.operations.size() > 1 && !locked.is_whole()) {
      involved = {};
      continue;
    }
    bool is_alone = request.operations.size() == 1 && whole_waiters_.empty();
    list = &(is_alone ? members_[storage[0]].waiters : whole_waiters_).for_request(request);
    list->push_back(&request);
  }
  Result<> outcome = request.wait(
      deadline, [&] { return Locked(*this, involved); }, [&](auto&) { list->remove(&request); });
  if (outcome.error() == ETIMEDOUT) return Error(EAGAIN);
  return outcome.error() == ERESTARTSYS ? Error(EINTR) : outcome;
}

// Serving those who wait.

// Returns true if the request was done.
bool SemaphoreSet::serve(Request& request, Requests& list) {
  if (request.is_dying()) return false;
  Result<> outcome = attempt(request);
  if (request.blocked) return false;
  list.remove(&request);
  if (outcome && &list == &whole_waiters_.altering) serve_after(request);
  request.finish(outcome);
  return static_cast<bool>(outcome);
}

// Each waiter here has one operation, which can only lower the value or wait for zero.
void SemaphoreSet::serve_member(u16 index) {
  Member& member = members_[index];
  for (Request& request : member.waiters.altering) {
    if (member.value == 0) break;
    serve(request, member.waiters.altering);
  }
  if (member.value != 0) return;
  for (Request& request : member.waiters.watching) serve(request, member.waiters.watching);
}

void SemaphoreSet::serve_after(const Request& request) {
  for (const sembuf& operation : request.operations) serve_member(operation.sem_num);
}

// The queue is empty, and nobody writes it, unless the caller holds the whole set.
void SemaphoreSet::serve_whole() {
  for (bool changed = true; changed;) {
    for (Request& request : whole_waiters_.watching) serve(request, whole_waiters_.watching);
    changed = false;
    for (Request& request : whole_waiters_.altering) {
      if ((changed = serve(request, whole_waiters_.altering))) break;
    }
  }
}

// Control.

int SemaphoreSet::inspect(u16 index, int command) {
  Locked locked(*this, {&index, 1});
  Member& member = members_[index];
  if (command == GETVAL) return member.value;
  if (command == GETPID) return id_for_caller(member.last_pid);
  int count = 0;
  for (Requests* list : {&member.waiters.watching, &member.waiters.altering,
                         &whole_waiters_.watching, &whole_waiters_.altering}) {
    for (const Request& request : *list) {
      const sembuf& blocked = *request.blocked;
      count += blocked.sem_num == index && (blocked.sem_op == 0) == (command == GETZCNT);
    }
  }
  return count;
}

void SemaphoreSet::get_all(std::span<u16> values) {
  Locked locked(*this);
  std::ranges::transform(members_, values.begin(), &Member::value);
}

void SemaphoreSet::set(u16 first, std::span<const u16> values, int pid) {
  Locked locked(*this, {&first, values.size() == 1 ? 1U : 0U});
  {
    auto undos = undos_.lock();
    for (Undo& undo : *undos) std::fill_n(&undo.amounts[first], values.size(), 0);
  }
  for (Member* member = &members_[first]; u16 value : values) {
    member->value = value;
    member++->last_pid = pid;
  }
  for (size_t done = 0; done < values.size(); done++) serve_member(first + done);
  serve_whole();
  note_change();
}

// SEM_UNDO.

Result<Undo*> SemaphoreSet::add_undo() {
  auto amounts = TRY(HeapArray<short>::create(size()));
  std::ranges::fill(amounts, 0);
  Undo* undo = TRY(or_no_memory(new Undo(*this, std::move(amounts))));
  undos_.lock()->push_back(undo);
  return undo;
}

void SemaphoreSet::carry_out(Undo& undo, int pid) {
  Locked locked(*this);
  undos_.lock()->remove(&undo);
  undo.retire();
  if (removed()) return;
  for (size_t index = 0; index < size(); index++) {
    if (undo.amounts[index] == 0) continue;
    Member& member = members_[index];
    member.value = std::clamp(member.value + undo.amounts[index], 0, SEMVMX);
    member.last_pid = pid, member.operation_time = seconds_now();
    serve_member(index);
  }
  serve_whole();
}
