// SEM_UNDO. An undo list is carried out when the last task that shares it leaves it.
//
// A task with no list of its own uses its process's, which is made when it is first needed. So
// starting a thread counts no reference.
#include <linux/sched.h>

#include "kernel/ipc/sysv/semaphore_set.hh"
#include "kernel/task/hooks.hh"

class UndoList final : public Refcounted, public SlabAllocated<UndoList> {
 public:
  UndoList() : Refcounted(Mode::kEager) {}
  Result<Undo*> record_for(SemaphoreSet& set);

  std::atomic<int> last_to_leave = 0;  // a process

 private:
  struct Records {
    void carry_out(Undo& undo, int pid) {
      by_set.remove(&undo);
      undo.set->carry_out(undo, pid);
    }
    void forget_some_removed();

    RcuTree<Undo, &Undo::in_list, &Undo::key> by_set;
    const SemaphoreSet* next_to_check = nullptr;
  };

  void expire() override {
    auto records = records_.lock();
    while (Undo* undo = records->by_set.any()) records->carry_out(*undo, last_to_leave);
  }

  Guarded<Records> records_;
};

// It checks more records than are added, so those of removed sets cannot pile up.
void UndoList::Records::forget_some_removed() {
  constexpr int kChecks = 4;
  for (int count = 0; count < kChecks; count++) {
    Undo* undo = by_set.lower_bound(next_to_check);
    next_to_check = undo ? undo->key() + 1 : nullptr;
    if (undo && undo->set->removed()) carry_out(*undo, 0);
  }
}

Result<Undo*> UndoList::record_for(SemaphoreSet& set) {
  auto records = records_.lock();
  Undo* undo = records->by_set.lower_bound(&set);
  if (undo && undo->key() == &set) return undo;
  records->forget_some_removed();
  undo = TRY(set.add_undo());
  records->by_set.insert(undo);
  return undo;
}

namespace {

Result<UndoList*> list_of(Task& task) {
  UndoList* list = task.undo_list ?: task.process().undo_list.load();
  if (!list) {
    Ref<UndoList> made = TRY(make_ref<UndoList>());
    if (task.process().undo_list.compare_exchange_strong(list, made.get())) list = made.leak();
  }
  return list;
}

// Returns the reference that the task gives up, if any.
Ref<UndoList> exchange_list(Task& task, Ref<UndoList> next) {
  Process& process = task.process();
  auto threads = process.threads.lock();
  if (UndoList* own = std::exchange(task.undo_list, next.leak())) return Ref<UndoList>::adopt(own);
  for (ThreadLink& thread : threads->live) {
    auto& other = static_cast<Task&>(thread);
    if (!other.undo_list && !other.exiting.load()) return nullptr;
  }
  return Ref<UndoList>::adopt(process.undo_list.exchange(nullptr));
}

void switch_list(Task& task, Ref<UndoList> next) {
  if (Ref<UndoList> old = exchange_list(task, std::move(next)))
    old->last_to_leave = task.process().pid();
}

Result<> inherit_list(Task& parent, Task& child, u64 flags) {
  bool is_thread = flags & CLONE_THREAD;
  if (!(flags & CLONE_SYSVSEM)) {
    if (is_thread) child.undo_list = TRY(make_ref<UndoList>()).leak();
  } else if (!is_thread || parent.undo_list) {
    child.undo_list = Ref<UndoList>(*TRY(list_of(parent))).leak();
  }
  return {};
}

Result<> unshare_list(Task& task, u64 flags) {
  if (flags & CLONE_SYSVSEM) switch_list(task, TRY(make_ref<UndoList>()));
  return {};
}

void leave_list(Task& task) {
  if (task.undo_list || task.process().undo_list.load()) switch_list(task, nullptr);
}

const Hook on_clone(clone_hooks, inherit_list);
const Hook on_failure(clone_failure_hooks,
                      [](Task& child) { Ref<UndoList>::adopt(child.undo_list); });
const Hook on_unshare(unshare_hooks, unshare_list);
const Hook on_exit(thread_exit_hooks, leave_list);

}  // namespace

Result<Undo*> find_undo(Task& task, SemaphoreSet& set) {
  return TRY(list_of(task))->record_for(set);
}
