// Calls about where and when a task runs.
#include <linux/membarrier.h>

#include "kernel/arch/firmware/topology.hh"
#include "kernel/arch/irq/shootdown.hh"
#include "kernel/arch/irq/vectors.hh"
#include "kernel/sched/placement.hh"
#include "kernel/syscall/syscall.hh"
#include "kernel/task/targets.hh"

namespace {

// Programs pass a CoreSet's own bytes: a bitmap of cores.
static_assert(sizeof(CoreSet) == kMaxCores / 8);
u8* bytes_of(CoreSet& cores) { return reinterpret_cast<u8*>(&cores); }
size_t bitmap_size() { return round_up(core_count(), 64) / 8; }

}  // namespace

SYSCALL(sched_yield) {
  yield();
  return 0;
}

SYSCALL(sched_setaffinity, int tid, unsigned size, UserIn<u8> bitmap) {
  CoreSet cores;
  TRY(bitmap.read(bytes_of(cores), std::min<size_t>(size, bitmap_size())));
  Task& target = *TRY(task_named(task, tid));
  if (!may_reschedule(task, target)) return Error(EPERM);
  TRY(set_affinity(target, cores));
  if (&target != &task && !target.vfork_done) requeue_if_held_up(target);
  return 0;
}

SYSCALL(sched_getaffinity, int tid, unsigned size, UserOut<u8> bitmap) {
  if (size < bitmap_size() || size % sizeof(long)) return Error(EINVAL);
  CoreSet cores = TRY(task_named(task, tid))->affinity;
  TRY(bitmap.write(bytes_of(cores), bitmap_size()));
  return bitmap_size();
}

SYSCALL(getcpu, UserOut<unsigned> core, UserOut<unsigned> node) {
  TRY(core.store_unless_null(this_core()));
  return zero_or_error(node.store_unless_null(processor_of(this_core()).node));
}

// A shootdown makes a core execute a serialising instruction, which is all that any command needs.
SYSCALL(membarrier, int command, unsigned flags, int only_core) {
  constexpr int kRestart = MEMBARRIER_CMD_PRIVATE_EXPEDITED_RSEQ;
  constexpr int kPrivate =
      MEMBARRIER_CMD_PRIVATE_EXPEDITED | MEMBARRIER_CMD_PRIVATE_EXPEDITED_SYNC_CORE | kRestart;
  constexpr int kGlobal = MEMBARRIER_CMD_GLOBAL | MEMBARRIER_CMD_GLOBAL_EXPEDITED;
  constexpr int kRegistrations = kPrivate << 1 | MEMBARRIER_CMD_REGISTER_GLOBAL_EXPEDITED;
  constexpr int kGetRegistrations = 1 << 9;  // newer than the headers
  constexpr int kCommands = kPrivate | kGlobal | kRegistrations | kGetRegistrations;
  if (flags && (command != kRestart || flags != MEMBARRIER_CMD_FLAG_CPU)) return Error(EINVAL);
  if (command == MEMBARRIER_CMD_QUERY) return kCommands;
  if (command & ~kCommands || !std::has_single_bit<unsigned>(command)) return Error(EINVAL);

  std::atomic_ref registered(task.space().image.barrier_registrations);
  if (command == kGetRegistrations) return registered.load();
  if (command & kRegistrations) {
    registered.fetch_or(command);
    return 0;
  }
  if (command & kPrivate && !(registered.load() & command << 1)) return Error(EPERM);

  std::atomic_thread_fence(std::memory_order_seq_cst);  // pairs with switch_to()
  CoreSet cores;
  for (unsigned core = 0; core < core_count(); core++) {
    if (flags && only_core >= 0 && core != static_cast<unsigned>(only_core)) continue;
    const Task* running = as_task(running_thread.on(core));
    Borrowed<AddressSpace> space = running ? running->address_space.borrow() : nullptr;
    if (core == this_core() || !space) continue;
    if (!(command & kGlobal) && space.get() != &task.space()) continue;
    cores.add(core);
    if (command == kRestart) interrupt_core(core);
  }
  shoot_down(cores, {FlushRequest::Scope::kNothing});
  return 0;
}
