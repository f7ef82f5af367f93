// A task with no list of its own uses its process's, which is made when it is first needed. So
// starting a thread counts no reference.
#include "kernel/ipc/sysv/undo.hh"

#include "kernel/ipc/sysv/semaphore_set.hh"

namespace {

class UndoList final : public Refcounted, public SlabAllocated<UndoList> {
 public:
  UndoList() : Refcounted(Mode::kEager) {}
  Result<Undo*> record_for(SemaphoreSet& set);

  std::atomic<int> last_to_leave = 0;  // a process

 private:
  void expire() override {
    while (Undo* undo = records_.lock()->pop_front()) undo->set->carry_out(*undo, last_to_leave);
  }

  Guarded<List<Undo, &Undo::in_list>> records_;
};

Result<Undo*> UndoList::record_for(SemaphoreSet& set) {
  auto records = records_.lock();
  for (Undo& undo : *records) {
    if (undo.set.get() == &set) return &undo;
    if (!undo.set->removed()) continue;
    records->remove(&undo);
    undo.set->carry_out(undo, 0);
  }
  Undo* undo = TRY(set.add_undo());
  records->push_front(undo);
  return undo;
}

Result<UndoList*> list_of(Task& task) {
  Refcounted* list = task.undo_list ? task.undo_list.get() : task.process().undo_list.load();
  if (!list) {
    Ref<UndoList> made = TRY(make_ref<UndoList>());
    if (task.process().undo_list.compare_exchange_strong(list, made.get())) list = made.leak();
  }
  return static_cast<UndoList*>(list);
}

// Returns the reference that the task gives up, if any.
Ref<Refcounted> exchange_list(Task& task, Ref<Refcounted> next) {
  Process& process = task.process();
  auto threads = process.threads.lock();
  if (Ref<Refcounted> own = std::exchange(task.undo_list, std::move(next))) return own;
  for (ThreadLink& thread : threads->live) {
    auto& other = static_cast<Task&>(thread);
    if (!other.undo_list && !other.exiting.load()) return nullptr;
  }
  return Ref<Refcounted>::adopt(process.undo_list.exchange(nullptr));
}

void switch_list(Task& task, Ref<Refcounted> next) {
  if (Ref<Refcounted> old = exchange_list(task, std::move(next)))
    static_cast<UndoList&>(*old).last_to_leave = task.process().pid();
}

}  // namespace

Result<Undo*> find_undo(Task& task, SemaphoreSet& set) {
  return TRY(list_of(task))->record_for(set);
}

[[gnu::noinline]] Result<> share_undo_list(Task& child, Task& parent) {
  child.undo_list = Ref<Refcounted>(*TRY(list_of(parent)));
  return {};
}

[[gnu::noinline]] Result<> give_new_undo_list(Task& child) {
  child.undo_list = TRY(make_ref<UndoList>());
  return {};
}

Result<> unshare_undo_list(Task& task) {
  switch_list(task, TRY(make_ref<UndoList>()));
  return {};
}

[[gnu::noinline]] void leave_undo_list_slowly(Task& task) { switch_list(task, nullptr); }
