// The calls that find and move the pages of any process.
#include <linux/mempolicy.h>

#include "kernel/syscall/retry.hh"
#include "kernel/syscall/syscall.hh"
#include "kernel/task/targets.hh"
#include "vm/numa/census.hh"
#include "vm/numa/migration.hh"
#include "vm/numa/node_mask.hh"

namespace {

// Another process's space is held across safe points, and the caller's own need not be.
class TargetSpace {
 public:
  static Result<TargetSpace> named(Task& caller, int pid) {
    TargetSpace target;
    Task& thread = *TRY(task_named(caller, pid));
    if (&thread == &caller) return target;
    target.held_ =
        Ref<AddressSpace>::upgrade(TRY(space_to_inspect(caller, thread, &Credentials::Ids::real)));
    if (!target.held_) return Error(EINVAL);
    return target;
  }
  AddressSpace& operator*() const { return held_ ? *held_ : current_task().space(); }

 private:
  Ref<AddressSpace> held_;
};

Migration migration_to(unsigned node, NodeSet from, bool even_if_shared) {
  return {from & ~only_node(node), MemoryPolicy(MPOL_BIND, 0, only_node(node)), even_if_shared};
}

int status_of(AddressSpace& space, u64 address) {
  Result<unsigned> node = node_of_page(space, address >> kPageShift);
  return node ? static_cast<int>(*node) : -node.error();
}

// A part of the arrays of move_pages.
struct PageBatch {
  static constexpr size_t kCapacity = 256;

  // Neighbouring pages that go to one node are moved together.
  size_t end_of_run(size_t first) const {
    size_t end = first + 1;
    while (end < size && nodes[end] == nodes[first] && page(end) == page(end - 1) + 1) end++;
    return end;
  }
  u64 page(size_t index) const { return addresses[index] >> kPageShift; }

  Result<> move(AddressSpace& space, bool even_if_shared) {
    for (size_t end; done < size; yield_point()) {
      int node = nodes[done];
      if (static_cast<unsigned>(node) >= MemoryPolicy::kMostNodes ||
          !(MemoryPolicy::usable_nodes() & only_node(node))) {
        return Error(ENODEV);
      }
      end = end_of_run(done);
      Migration migration = migration_to(node, ~NodeSet{0}, even_if_shared);
      Range pages = Range{page(done), page(end - 1) + 1} & kUserPages;
      if (!pages.empty()) TRY(migration.run(space, pages));
      if (migration.without_room) return Error(ENOMEM);
      // What is still elsewhere is shared, or else is a file's, which cannot move.
      for (; done < end; done++) {
        int& now = status[done] = status_of(space, addresses[done]);
        if (now >= 0 && now != node) now = migration.shared ? -EACCES : -EINVAL;
      }
    }
    return {};
  }

  Result<> find(AddressSpace& space) {
    for (; done < size; done++) status[done] = status_of(space, addresses[done]);
    return {};
  }

  size_t size, done;
  std::array<u64, kCapacity> addresses;
  std::array<int, kCapacity> nodes, status;
};

// The node to which migrate_pages sends those of `source`: the one at the same place in its set.
unsigned counterpart(unsigned source, NodeSet from, NodeSet to) {
  if (std::popcount(from) != std::popcount(to) && to & only_node(source)) return source;
  int place = std::popcount(from % only_node(source));
  return MemoryPolicy(MPOL_INTERLEAVE, 0, to).first_choice(place);
}

}  // namespace

REPEATABLE_SYSCALL(move_pages, int pid, u64 count, UserIn<u64> addresses, UserIn<int> nodes,
                   UserOut<int> status, int flags) {
  if (flags & ~(MPOL_MF_MOVE | MPOL_MF_MOVE_ALL)) return Error(EINVAL);
  if (flags & MPOL_MF_MOVE_ALL && !task.credentials().can(CAP_SYS_NICE)) return Error(EPERM);
  TargetSpace space = TRY(TargetSpace::named(task, pid));
  PageBatch batch;
  for (u64 first = 0; first < count; first += batch.size) {
    if (first > 0) yield_point();
    if (first > 0 && interrupted(task, Interrupt::kFatalSignal)) return Error(EINTR);
    batch.size = std::min(count - first, PageBatch::kCapacity);
    batch.done = 0;
    TRY(with_retry([&]() -> Result<> {
      TRY((addresses + first).read(batch.addresses.data(), batch.size));
      return nodes ? (nodes + first).read(batch.nodes.data(), batch.size) : Result<>();
    }));
    Result<> outcome = nodes ? batch.move(*space, flags & MPOL_MF_MOVE_ALL) : batch.find(*space);
    TRY(with_retry([&] { return (status + first).write(batch.status.data(), batch.done); }));
    TRY(outcome);
  }
  return 0;
}

// Returns how many pages could not be moved.
SYSCALL(migrate_pages, int pid, u64 length, UserIn<u64> old_bitmap, UserIn<u64> new_bitmap) {
  NodeSet from = TRY(NodeMask::load(old_bitmap, length)).named;
  NodeMask wanted = TRY(NodeMask::load(new_bitmap, length));
  TargetSpace space = TRY(TargetSpace::named(task, pid));
  bool is_privileged = task.credentials().can(CAP_SYS_NICE);
  NodeSet to = wanted.named & MemoryPolicy::usable_nodes();
  if (!is_privileged && (to != wanted.named || wanted.folded)) return Error(EPERM);
  if (!to) return Error(EINVAL);

  NodeSet sources = 0;
  for (unsigned node : SetBits(from & MemoryPolicy::usable_nodes()))
    sources |= counterpart(node, from, to) != node ? only_node(node) : 0;
  u64 stuck = take_census(*space, kUserPages).file_among(sources);
  // A node is emptied before it is filled, so that no page moves twice. The sets keep their order,
  // so there is no cycle.
  while (sources) {
    for (unsigned source : SetBits(sources)) {
      unsigned destination = counterpart(source, from, to);
      if (sources & only_node(destination)) continue;
      Migration migration = migration_to(destination, only_node(source), is_privileged);
      TRY(migration.run(*space, kUserPages));
      stuck += migration.without_room;
      sources &= ~only_node(source);
    }
  }
  return stuck;
}
