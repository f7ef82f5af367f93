// The calls that set and read memory policies.
#include <linux/mempolicy.h>

#include "kernel/log/unimplemented.hh"
#include "kernel/syscall/syscall.hh"
#include "vm/calls/user_memory.hh"
#include "vm/numa/census.hh"
#include "vm/numa/migration.hh"
#include "vm/numa/node_mask.hh"
#include "vm/numa/range_policy.hh"

namespace {

constexpr int kWeightedInterleave = 6;  // newer than the headers
// With either of these, the nodes are kept as the program named them.
constexpr int kLiteralFlags = MPOL_F_STATIC_NODES | MPOL_F_RELATIVE_NODES;

// Pages never move by themselves, so MPOL_F_NUMA_BALANCING is a hint that is only remembered.
Result<> check_mode(int mode, int flags) {
  if (mode == kWeightedInterleave)
    return UNIMPLEMENTED(EINVAL, "mbind set_mempolicy", "MPOL_WEIGHTED_INTERLEAVE");
  if (mode < 0 || mode > MPOL_PREFERRED_MANY || (flags & kLiteralFlags) == kLiteralFlags)
    return Error(EINVAL);
  if (flags & MPOL_F_NUMA_BALANCING && mode != MPOL_BIND && mode != MPOL_PREFERRED_MANY)
    return Error(EINVAL);
  return {};
}

struct PolicyRequest {
  static Result<PolicyRequest> load(int mode_and_flags, UserIn<u64> bitmap, u64 length) {
    int flags = mode_and_flags & MPOL_MODE_FLAGS, mode = mode_and_flags - flags;
    TRY(check_mode(mode, flags));
    return PolicyRequest{mode, flags, TRY(NodeMask::load(bitmap, length))};
  }

  Result<MemoryPolicy> policy() const {
    if (mode == MPOL_DEFAULT) return mask.empty() ? Result(MemoryPolicy()) : Error(EINVAL);
    if (mode == MPOL_LOCAL || (mode == MPOL_PREFERRED && mask.empty())) {
      if (!mask.empty() || flags) return Error(EINVAL);
      return MemoryPolicy(MPOL_LOCAL, 0, 0);
    }
    if (flags & MPOL_F_RELATIVE_NODES && !mask.empty())
      return MemoryPolicy(mode, flags, mask.named | mask.folded);
    NodeSet usable = mask.named & MemoryPolicy::usable_nodes();
    if (!usable) return Error(EINVAL);
    if (flags) return MemoryPolicy(mode, flags, mask.named);
    return MemoryPolicy(mode, 0, mode == MPOL_PREFERRED ? usable & -usable : usable);
  }

  int mode = 0, flags = 0;
  NodeMask mask;
};

// To take a policy away, it is enough that some of the range is mapped.
Result<> check_mapped(AddressSpace& space, Range range, bool allows_holes) {
  u64 mapped = count_mapped_pages(space, range);
  return mapped == range.size() || (allows_holes && mapped > 0) ? Result<>() : Error(EFAULT);
}

// EIO if the range has pages that the policy would not have placed.
Result<> check_conformance(AddressSpace& space, Range range, MemoryPolicy policy) {
  Census census = take_census(space, range);
  NodeSet others = ~policy.nodes();
  return census.anonymous_among(others) + census.file_among(others) ? Error(EIO) : Result<>();
}

// As on Linux, a page that stays because it is shared is no failure.
Result<> make_conform(Task& task, Range range, MemoryPolicy policy, unsigned flags) {
  MemoryPolicy in_force = policy_in_force(policy);
  Migration migration = {~in_force.nodes(), in_force, (flags & MPOL_MF_MOVE_ALL) != 0};
  TRY(migration.run(task.space(), range));
  if (!(flags & MPOL_MF_STRICT)) return {};
  u64 stuck = migration.without_room + take_census(task.space(), range).file_among(migration.from);
  return stuck ? Error(EIO) : Result<>();
}

// It reads the page in, as Linux does, which for untouched memory is the page of zeros.
Result<unsigned> node_at_address(Task& task, u64 address) {
  TRY(UserIn<u8>(address).load());
  Result<unsigned> node = node_of_page(task.space(), address >> kPageShift);
  return node.error() == ENOENT ? node_at(zero_page->physical()).node : node;
}

struct Answer {
  int mode_or_node;
  NodeSet nodes;
};

Result<Answer> describe_policy(Task& task, u64 address, u64 flags) {
  if (flags == MPOL_F_MEMS_ALLOWED) return Answer{0, MemoryPolicy::usable_nodes()};
  if (flags & ~u64{MPOL_F_NODE | MPOL_F_ADDR}) return Error(EINVAL);
  MemoryPolicy policy = task.memory_policy;
  if (flags & MPOL_F_ADDR) {
    std::optional<Mapping> mapping = task.space().mapping_of(address >> kPageShift);
    if (!mapping) return Error(EFAULT);
    policy = policy_of(*mapping);
  } else if (address || (flags & MPOL_F_NODE && policy.mode() != MPOL_INTERLEAVE)) {
    return Error(EINVAL);
  }
  if (!(flags & MPOL_F_NODE)) return Answer{policy.mode() | policy.flags(), policy.named_nodes()};
  unsigned node =
      flags & MPOL_F_ADDR ? TRY(node_at_address(task, address)) : policy.first_choice(0);
  return Answer{static_cast<int>(node), policy.named_nodes()};
}

}  // namespace

[[gnu::flatten]] SYSCALL(set_mempolicy, int mode, UserIn<u64> bitmap, u64 length) {
  task.memory_policy = TRY(TRY(PolicyRequest::load(mode, bitmap, length)).policy());
  return 0;
}

[[gnu::flatten]] SYSCALL(get_mempolicy, UserOut<int> mode, UserOut<u64> bitmap, u64 length,
                         u64 address, u64 flags) {
  if (bitmap && length < node_count()) return Error(EINVAL);
  Answer answer = TRY(describe_policy(task, address, flags));
  TRY(mode.store_unless_null(answer.mode_or_node));
  return zero_or_error(bitmap ? store_nodes(bitmap, length, answer.nodes) : Result<>());
}

REPEATABLE_SYSCALL(mbind, u64 address, u64 size, int mode, UserIn<u64> bitmap, u64 length,
                   unsigned flags) {
  PolicyRequest request = TRY(PolicyRequest::load(mode, bitmap, length));
  if (flags & ~MPOL_MF_VALID) return Error(EINVAL);
  if (flags & MPOL_MF_MOVE_ALL && !task.credentials().can(CAP_SYS_NICE)) return Error(EPERM);
  Range range = TRY(clipped_range(address, size, EINVAL));
  if (range.empty()) return 0;
  MemoryPolicy policy = TRY(request.policy());
  if (!policy) flags &= ~MPOL_MF_STRICT;

  AddressSpace& space = task.space();
  TRY(check_mapped(space, range, !policy));
  range = range & kUserPages;
  if (flags == MPOL_MF_STRICT) TRY(check_conformance(space, range, policy));
  TRY(set_range_policy(space, range, policy));
  if (flags & (MPOL_MF_MOVE | MPOL_MF_MOVE_ALL)) TRY(make_conform(task, range, policy, flags));
  return 0;
}
