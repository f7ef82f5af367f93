#include "vm/numa/census.hh"

#include "vm/space/steps.hh"

namespace {

void count_file_pages(const LockedRange& locked, Range range, Census::ByNode& by_node) {
  locked.for_each_table(locked.survey_cores(range).cores,
                        [&](PageTable& table) { table.count_file_pages(range, by_node); });
}

[[gnu::noinline]] Result<unsigned> node_of_file_page(const LockedRange& locked, u64 page) {
  Census::ByNode by_node{};
  count_file_pages(locked, {page, page + 1}, by_node);
  for (unsigned node = 0; node < node_count(); node++) {
    if (by_node[node]) return node;
  }
  return Error(ENOENT);
}

}  // namespace

[[gnu::flatten]] Result<unsigned> node_of_page(AddressSpace& space, u64 page) {
  if (page >= kUserPages.end) return Error(EFAULT);
  LockedRange locked(space, {page, page + 1}, LockedRange::Unchanging());
  PageState state = locked.get(page);
  if (!state.mapped()) return Error(EFAULT);
  if (state.frame()) return state.private_page(page)->node;
  return state.file ? node_of_file_page(locked, page) : Error(ENOENT);
}

u64 Census::sum(const ByNode& pages, NodeSet nodes) {
  u64 total = 0;
  for (unsigned node = 0; node < node_count(); node++)
    total += nodes & only_node(node) ? pages[node] : 0;
  return total;
}

Census take_census(AddressSpace& space, Range range) {
  Census census;
  space.visit_in_steps(range, [&](LockedRange& locked, Range part) {
    bool has_file = false;
    locked.for_each(part, [&](Range run, PageState state) {
      has_file |= static_cast<bool>(state.file);
      if (!state.frame() || !state.mapped()) return;
      census.anonymous[state.private_page(run.first)->node] += run.size();
      census.most_owners = std::max(census.most_owners, state.owners(run.first));
    });
    if (has_file) count_file_pages(locked, part, census.file);
  });
  return census;
}
