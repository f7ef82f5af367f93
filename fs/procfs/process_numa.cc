// /proc/PID/numa_maps.
#include <linux/mempolicy.h>

#include "fs/names/path_text.hh"
#include "fs/procfs/files.hh"
#include "fs/procfs/regions.hh"
#include "fs/procfs/topology.hh"
#include "kernel/vdso/vdso.hh"
#include "vm/numa/census.hh"
#include "vm/numa/range_policy.hh"

namespace proc {
namespace {

void print_policy(TextSink& text, MemoryPolicy policy) {
  constexpr std::array kModes = {"default",    "prefer", "bind",
                                 "interleave", "local",  "prefer (many)"};
  constexpr std::pair<int, const char*> kFlags[] = {{MPOL_F_STATIC_NODES, "static"},
                                                    {MPOL_F_RELATIVE_NODES, "relative"},
                                                    {MPOL_F_NUMA_BALANCING, "balancing"}};
  text.append(kModes[policy.mode()]);
  const char* separator = "=";
  for (auto [flag, name] : kFlags) {
    if (policy.flags() & flag) text.print("%s%s", std::exchange(separator, "|"), name);
  }
  if (!policy.named_nodes()) return;
  text.append(":");
  print_ranges(text, node_count(),
               [nodes = policy.nodes()](unsigned node) { return nodes & only_node(node); });
}

void print_kind(TextSink& text, AddressSpace& space, const Region& region) {
  if (region.inode()) {
    text.append(" file=");
    static_cast<void>(print_path(text, region.path.get(), current_task().fs().root(), "\n\t= "));
  } else if (const char* name = anonymous_name(space, region)) {
    text.print(" %s", name);
  }
}

// No page has a copy anywhere else, so all are dirty.
void print_pages(TextSink& text, const Census& census) {
  constexpr NodeSet kAll = ~NodeSet{0};
  u64 anonymous = census.anonymous_among(kAll), pages = anonymous + census.file_among(kAll);
  if (pages == 0) return;
  if (anonymous) text.print(" anon=%lu", anonymous);
  text.print(" dirty=%lu", pages);
  if (census.most_owners > 1) text.print(" mapmax=%lu", census.most_owners);
  for (unsigned node = 0; node < node_count(); node++) {
    if (u64 here = census.anonymous[node] + census.file[node]) text.print(" N%u=%lu", node, here);
  }
  text.print(" kernelpagesize_kB=%zu", kPageSize / 1024);
}

}  // namespace

Result<> print_numa_maps(TextSink& text, const Subject& subject) {
  auto space = Ref<AddressSpace>::upgrade(TRY(subject.private_space()));
  if (!space) return {};
  MemoryPolicy of_task = subject.task->memory_policy;
  for_each_region(*space, [&](const Region& region) {
    text.print("%08lx ", region.range.first << kPageShift);
    MemoryPolicy own = policy_of(region.mapping);
    print_policy(text, own ? own : of_task);
    print_kind(text, *space, region);
    if (!is_vdso(region.source.get())) print_pages(text, take_census(*space, region.range));
    text.append("\n");
  });
  return {};
}

}  // namespace proc
