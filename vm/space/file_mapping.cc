// Page tables hold no reference to a file's page, so a fault and a truncation meet on the page's
// `mapped` word instead. Either the fault sees kRevoked and asks the source again, or the
// truncation sees the mark and visits the file's mappings, where it waits for the fault's range
// lock. The mark names the core whose index has those mappings, if there is only one.
#include "vm/space/file_mapping.hh"

#include "vm/space/counted_source.hh"
#include "vm/space/steps.hh"

namespace {

using Mapped = Page::Mapped;

// A source's mappings are neighbours in an index.
using Key = std::pair<uintptr_t, uintptr_t>;
Key key_of(const PageSource* source, const FileMapping* file) {
  return {reinterpret_cast<uintptr_t>(source), reinterpret_cast<uintptr_t>(file)};
}
Key key_of(const FileMapping& file) { return key_of(file.indexed_source, &file); }
bool precedes(const FileMapping& one, const FileMapping& other) {
  return key_of(one) < key_of(other);
}
using MappingTree = Tree<FileMapping, &FileMapping::link, precedes>;

// A visit to more pages of a mapping is followed by a safe point.
constexpr u64 kPagesPerVisit = 32;

constexpr unsigned kBucketBits = 5;
struct alignas(kCacheLine) Bucket {
  Guarded<MappingTree> mappings;
};
PER_CORE PerCore<std::array<Bucket, 1 << kBucketBits>> buckets;

Guarded<MappingTree>& mappings_of(const PageSource* source, unsigned core) {
  return buckets.on(core)[hash_word(reinterpret_cast<u64>(source), kBucketBits)].mappings;
}

Mapped joined(Mapped one, Mapped other) {
  if (one == Mapped::kNever || one == other) return other;
  return other == Mapped::kNever ? one : Mapped::kByManyCores;
}

// A walk over mappings, with a safe point now and then. A bucket's lock comes after range locks, so
// the walk drops it at each mapping, and finds its place again by the key.
class MappingWalk {
 public:
  // These call visit(FileMapping&) for those that have not expired, until that returns false. The
  // mapping is borrowed. A null source stands for any.
  bool all_of(Guarded<MappingTree>& bucket, const PageSource* source, auto visit) {
    for (Key key = key_of(source, nullptr);; pacer_.step()) {
      FileMapping* file = nullptr;
      {
        auto mappings = bucket.lock();
        file = first_after(*mappings, key);
        if (!file || (source && file->indexed_source != source)) return true;
        key = key_of(*file);
        if (file->expired()) continue;  // it may be freed as soon as the lock is dropped
      }
      if (!visit(*file)) return false;
    }
  }

  bool all_of(const PageSource* source, Mapped mark, auto visit) {
    if (mark != Mapped::kByManyCores)
      return all_of(mappings_of(source, std::to_underlying(mark) - 1), source, visit);
    for (unsigned core = 0; core < core_count(); core++) {
      if (!all_of(mappings_of(source, core), source, visit)) return false;
    }
    return true;
  }

 private:
  static FileMapping* first_after(const MappingTree& tree, Key key) {
    FileMapping* last =
        tree.last_that([key](const FileMapping& file) { return key_of(file) <= key; });
    return last ? MappingTree::after(last) : tree.front();
  }

  Pacer pacer_{32};
};

}  // namespace

Ref<AddressSpace> WeakSpace::upgrade() const { return Ref<AddressSpace>::upgrade(space.load()); }

// Either the second look finds the space, or the fork that publishes it sees the flag.
Borrowed<AddressSpace> WeakSpace::borrow_to_revoke() {
  if (AddressSpace* found = space.load()) return found;
  was_passed_over.store(true);
  return space.load();
}

[[gnu::noinline]] FileMapping::FileMapping(WeakSpace& space, Range pages, const Shape& shape)
    : Refcounted(Mode::kEager),
      shape(shape),
      home_core(this_core()),
      pages(pages),
      space(space),
      indexed_source(shape.source) {
  space.ref();
  shape.source->ref();
  if (CountedSource* counted = CountedSource::from(shape.source)) counted->note_mapping_made();
  if (shape.path.mount) shape.path.mount->ref(), shape.path.name->ref();
  mappings_of(shape.source, home_core).lock()->insert(this);
}

FileMapping::~FileMapping() { leave_index(); }

void FileMapping::leave_index() {
  if (std::exchange(is_in_index_, false)) mappings_of(shape.source, home_core).lock()->remove(this);
}

void FileMapping::expire() {
  if (this_core() == home_core) leave_index();
  if (CountedSource* counted = CountedSource::from(shape.source)) counted->note_mapping_ended();
  shape.source->unref();
  if (shape.path.mount) shape.path.mount->unref(), shape.path.name->unref();
  space.unref();
}

void FileMapping::succeed(const FileMapping& other) const {
  std::atomic<bool>& handed_on = shape.source->has_handed_pages_on_;
  if (home_core != other.home_core && !handed_on.load()) handed_on.store(true);
}

// Fails if the page has been revoked.
bool FileMapping::mark_mapped(Page& page) const {
  const auto own = static_cast<Mapped>(home_core + 1);
  for (Mapped seen = page.mapped.load(); seen != Mapped::kByManyCores && seen != own;) {
    if (seen == Mapped::kRevoked) return false;
    if (page.mapped.compare_exchange_strong(seen, joined(seen, own))) break;
  }
  return true;
}

[[gnu::noinline, gnu::flatten]] Result<Page*> FileMapping::page_for_fault(u64 page,
                                                                          bool will_write) const {
  for (;;) {
    Page* found = TRY(shape.source->page_for_fault(index_of(page), will_write));
    if (mark_mapped(*found)) return found;
  }
}

[[gnu::flatten]] void FileMapping::resident_pages(u64 first, std::span<Page*> found) const {
  shape.source->resident_pages(index_of(first), found);
  for (Page*& page : found) {
    if (page && !mark_mapped(*page)) page = nullptr;
  }
}

bool FileMapping::any_writes_through(const Refcounted& mount) {
  auto is_harmless = [&mount](const FileMapping& file) {
    return file.shape.path.mount != &mount || !file.shape.may_write_source();
  };
  MappingWalk walk;
  for (unsigned core = 0; core < core_count(); core++, yield_point()) {
    for (Bucket& bucket : buckets.on(core)) {
      if (!walk.all_of(bucket.mappings, nullptr, is_harmless)) return true;
    }
  }
  return false;
}

void AddressSpace::revoke(Range range, FileMapping& file, bool private_copies_too) {
  auto pinned = pin();
  bool is_long = range.size() > kPagesPerVisit || is_forking();
  auto held = is_long ? Ref<FileMapping>::upgrade(&file) : nullptr;
  if (!pinned || (is_long && !held)) return;
  if (is_long) await_fork();
  static_cast<void>(change_in_steps(range, [&](LockedRange& locked, Range part) {
    locked.withdraw(part, locked.survey_cores(part));
    if (private_copies_too) locked.forget_private_pages(part, &file);
    return Result<>();
  }));
  if (is_long) yield_point();
}

void PageSource::revoke_pages(PageList& pages, Range indices, bool private_copies_too) {
  Mapped mark = Mapped::kNever;
  for (Page& page : pages) mark = joined(mark, page.mapped.exchange(Mapped::kRevoked));
  if (mark != Mapped::kNever) withdraw_pages(indices, private_copies_too, mark);
  retire_pages(pages);
}

[[gnu::noinline]] void PageSource::withdraw_pages(Range indices, bool private_copies_too,
                                                  Mapped mark) {
  revocations_++;
  if (has_handed_pages_on_.load()) mark = Mapped::kByManyCores;
  MappingWalk().all_of(this, mark, [&](FileMapping& file) {
    Range range = file.pages_at(indices);
    Borrowed<AddressSpace> space = range.empty() ? nullptr : file.space.borrow_to_revoke();
    if (space) space->revoke(range, file, private_copies_too);
    return true;
  });
  revocations_--;
}

bool PageSource::is_mapped() const {
  return !MappingWalk().all_of(this, Mapped::kByManyCores, [](FileMapping&) { return false; });
}

bool PageSource::is_mapped_for_writing() const {
  return !MappingWalk().all_of(this, Mapped::kByManyCores,
                               [](FileMapping& file) { return !file.shape.may_write_source(); });
}

u64 PageSource::count_mappings(u64 index) const {
  u64 count = 0;
  MappingWalk().all_of(this, Mapped::kByManyCores, [&](FileMapping& file) {
    count += !file.pages_at({index, index + 1}).empty();
    return true;
  });
  return count;
}
