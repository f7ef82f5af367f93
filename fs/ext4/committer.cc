#include "fs/ext4/committer.hh"

#include "fs/ext4/file_system.hh"

namespace ext4 {
namespace {

constexpr u64 kBlocksOfGroup = 3;  // two bitmaps and a descriptor

Result<> for_each(auto& sum, auto visit) {
  for (Term* term = sum.front(); term; term = sum.after(term), yield_point()) TRY(visit(*term));
  return {};
}

// Calls visit(Node&, bool has_changed_names) for each directory.
Result<> for_each_directory(auto& sum, auto visit) {
  bool has_changed_names = false;
  return for_each(sum, [&](Term& term) -> Result<> {
    has_changed_names |= term.count != 0;
    Term* next = sum.after(&term);
    if (next && &next->directory == &term.directory) return {};
    return visit(term.directory, std::exchange(has_changed_names, false));
  });
}

// Makes the inode if it is new, so that entries can then be added to it.
Result<> count_name(const Term& term) {
  Node& child = term.child;
  child.names += term.count;
  child.coming_names -= term.count;
  if (!child.is_on_disk) child.refresh();  // any other has been logged as changed
  if (!child.is_directory()) return {};
  term.directory.subdirectories += term.count;
  if (term.count < 0) return {};
  child.file_system.residents.add(child);
  if (!child.is_on_disk) TRY(child.store());
  return child.entries.set_parent(term.directory.number);
}

}  // namespace

Committer::Committer(FileSystem& file_system)
    : file_system_(file_system), volume_(file_system.volume), log_(file_system.log) {}

// On a small disk, it is cheaper to allow for every group once.
u64 Committer::cost_of_terms(u64 count) const {
  constexpr u64 kForTrees = 64;
  return count * Entries::kCost + kForTrees +
         kBlocksOfGroup * std::min<u64>(2 * count, volume_.layout.groups.size());
}

void Committer::start() {
  constexpr u64 kMostTerms = 8192, kLeastTerms = 4;
  u64 terms = kMostTerms;
  while (terms > kLeastTerms && cost_of_terms(terms) >= volume_.capacity()) terms -= terms / 8 + 1;
  log_.credits.set_limit(std::max(terms, kLeastTerms));
  Timer::start(monotonic_now() + period);
}

Nanoseconds Committer::fire(Nanoseconds now) {
  if (!is_idle()) commit_soon();
  return now + period;
}

void Committer::commit_soon() {
  if (is_queued_.load() || is_queued_.exchange(true)) return;
  file_system_.ref();
  queue();
}

void Committer::run() {
  is_queued_ = false;
  static_cast<void>(commit());  // a failure is in the kernel's log, and every later fsync gets it
  file_system_.unref();
}

void Committer::commit_logs() {
  bool may_store = volume_.is_writing() && !volume_.has_failed();
  if (!may_store && !volume_.has_failed() && !log_.is_closed) return;  // they wait for a remount
  begun_++;
  Changes changes;
  Sum sum;
  log_.take_all(changes);
  add_up(changes, sum);
  if (int error = may_store ? store(changes, sum).error() : 0)
    static_cast<void>(volume_.fail(error));

  for (; Term* term = sum.front(); yield_point()) sum.remove(term), discard(*term);
  while (Node* node = changes.changed.pop_front()) node->is_changed = false;
  for (; Node* node = changes.released.pop_front(); yield_point()) discard(*node);
  finished_++;
}

bool Committer::precedes(const Term& one, const Term& other) {
  if (&one.directory != &other.directory) return &one.directory < &other.directory;
  if (one.child.number != other.child.number) return one.child.number < other.child.number;
  return &one.child != &other.child ? &one.child < &other.child : one.name() < other.name();
}

void Committer::add_up(Changes& changes, Sum& sum) {
  for (; Term* term = changes.terms.pop_front(); yield_point()) {
    term->child.coming_names += term->count;
    Term* like = sum.last_that([&](const Term& other) { return !precedes(*term, other); });
    if (!like || precedes(*like, *term)) {
      sum.insert(term);
      continue;
    }
    like->count += term->count;
    if (term->reserved_blocks > like->reserved_blocks)
      std::swap(term->reserved_blocks, like->reserved_blocks);
    discard(*term);
  }
}

// A file that has no name on the disk need not be there, unless it has blocks or attributes.
Result<> Committer::store_changed(Node& node) {
  auto is_bare = [&] { return node.contents.lock()->cost() == 0 && !node.xattrs.has_changes(); };
  if (!node.is_on_disk && (is_bare() || !node.inode())) return {};
  bool loses_last_name = node.names > 0 && node.names + node.coming_names == 0;
  if (!loses_last_name) node.refresh();
  TRY(node.store_with_data());
  return node.xattrs.store(node);
}

Result<> Committer::store_names(Sum& sum) {
  TRY(for_each_directory(sum, [&](Node& directory, bool has_changed_names) -> Result<> {
    if (has_changed_names) return directory.entries.drop_index();
    return directory.is_on_disk && directory.refresh() ? store_changed(directory) : Result<>();
  }));
  u64 count = 0;
  TRY(for_each(sum, [&](Term& term) -> Result<> {
    count += term.count != 0;
    return term.count && term.child.is_directory() ? term.child.entries.drop_index() : Result<>();
  }));
  if (count == 0) return {};

  TRY(volume_.make_room(cost_of_terms(count)));
  TRY(for_each(sum, [](Term& term) -> Result<> {
    if (term.count < 0) TRY(term.directory.entries.remove(term.name(), term.child));
    return term.count ? count_name(term) : Result<>();
  }));
  TRY(for_each(sum, [](Term& term) -> Result<> {
    if (term.count > 0) TRY(term.directory.entries.add(term.name(), term.child));
    return term.count ? term.child.store() : Result<>();
  }));
  return for_each_directory(sum, [](Node& directory, bool has_changed_names) -> Result<> {
    if (!has_changed_names || !directory.is_on_disk) return {};
    directory.refresh();
    return directory.store();
  });
}

Result<> Committer::store(Changes& changes, Sum& sum) {
  for (; Node* node = changes.changed.pop_front(); yield_point()) {
    node->is_changed = false;
    TRY(store_changed(*node));
  }
  TRY(store_names(sum));
  for (; Node* node = changes.released.pop_front(); yield_point()) {
    AtExit forget([&] { discard(*node); });
    if (node->names == 0) TRY(node->destroy());
  }
  if (volume_.buffers.transaction_size() > 0) return volume_.commit();
  return volume_.has_unflushed_data.exchange(false) ? block::Batch(volume_.layout.device).flush()
                                                    : Result<>();
}

void Committer::discard(Term& term) {
  log_.credits.give_back(1);
  volume_.space.unreserve(term.reserved_blocks);
  delete &term;
}

void Committer::discard(Node& node) {
  file_system_.residents.remove(node);
  delete &node;
}

}  // namespace ext4
