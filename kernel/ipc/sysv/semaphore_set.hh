// System V semaphores. Each has a cache line and a lock of its own, so operations on different
// members of a set do not meet. A call locks the members that it names in increasing order.
//
// Whoever changes a semaphore also does the operations of those who wait for it, oldest first. A
// waiter with several operations may need any member, so while there is one the set is locked as a
// whole, and all new waiters join one queue.
//
// Lock order: an undo list, SemaphoreSet::whole_lock_, members, SemaphoreSet::undos_.
#pragma once

#include <linux/sem.h>

#include "kernel/ipc/sysv/table.hh"
#include "kernel/ipc/wait/handoff.hh"
#include "kernel/sync/rcu_tree.hh"

class SemaphoreSet;

// What to add to the members of one set, when an undo list is carried out.
struct Undo final : Retirable, SlabAllocated<Undo> {
  Undo(SemaphoreSet& set, HeapArray<short> amounts);
  ~Undo() override;
  const SemaphoreSet* key() const { return set.get(); }

  Ref<SemaphoreSet> set;
  HeapArray<short> amounts;  // each under its member's lock
  ListLink<Undo> in_set;
  RcuTreeLink<Undo> in_list;
};
// In the task's undo list. It lasts until the task leaves that list or the set is removed.
Result<Undo*> find_undo(Task& task, SemaphoreSet& set);

class SemaphoreSet final : public Refcounted, public IpcObject, public SlabAllocated<SemaphoreSet> {
 public:
  // One call to semop.
  struct Request : HandoffWaiter {
    Request(std::span<const sembuf> operations, int pid) : operations(operations), pid(pid) {}
    bool alters() const { return std::ranges::any_of(operations, &sembuf::sem_op); }

    std::span<const sembuf> operations;
    int pid;
    Undo* undo = nullptr;
    const sembuf* blocked = nullptr;
    ListLink<Request> link;
  };

  static Result<Ref<SemaphoreSet>> create(size_t count, int flags);
  SemaphoreSet();

  static constexpr const IpcLimits& kLimits = semaphore_limits;
  size_t size() const { return members_.size(); }
  size_t charged_size() const { return size(); }
  void after_removal();
  semid64_ds status() const;

  Result<> operate(Request& request, Deadline deadline);
  // GETVAL, GETPID, GETNCNT and GETZCNT.
  int inspect(u16 index, int command);
  void get_all(std::span<u16> values);
  // One member, or all of them.
  void set(u16 first, std::span<const u16> values, int pid);

  Result<Undo*> add_undo();
  // Retires the record.
  void carry_out(Undo& undo, int pid);

 private:
  using Requests = List<Request, &Request::link>;
  struct Queue {
    Requests& for_request(const Request& request) { return request.alters() ? altering : watching; }
    bool empty() const { return watching.empty() && altering.empty(); }
    Requests watching, altering;
  };
  struct alignas(kCacheLine) Member {
    SpinLock lock;
    int value = 0, last_pid = 0;
    long operation_time = 0;
    Queue waiters;
  };
  class Locked;

  Result<> apply(const sembuf& operation, Undo* undo);
  void revert(const sembuf& operation, Undo* undo);
  Result<> attempt(Request& request);
  bool serve(Request& request, Requests& list);
  void serve_member(u16 index);
  void serve_after(const Request& request);
  void serve_whole();

  HeapArray<Member> members_;
  std::atomic<bool> is_whole_ = false;  // whole_lock_ stands for every member's lock

  alignas(kCacheLine) SpinLock whole_lock_;
  Queue whole_waiters_;
  Guarded<List<Undo, &Undo::in_set>> undos_;
};

extern PerCore<unsigned> first_free_set;
using SemaphoreTables = IpcTables<SemaphoreSet, IpcNamespace::kSemaphoreSets, first_free_set>;
extern constinit SemaphoreTables semaphore_sets;
