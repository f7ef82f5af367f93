// Page tables hold no reference to a file's page, so a fault and a truncation meet on the page's
// `mapped` word instead. Either the fault sees kRevoked and asks the source again, or the
// truncation sees kPerhaps and visits every mapping, where it waits for the fault's range lock.
#include "vm/space/file_mapping.hh"

#include "vm/space/counted_source.hh"
#include "vm/space/steps.hh"

namespace {

using MappingList = List<FileMapping, &FileMapping::link>;

// A visit to more pages of a mapping is followed by a safe point.
constexpr u64 kPagesPerVisit = 32;

constexpr unsigned kBucketBits = 5;
struct alignas(kCacheLine) Bucket {
  Guarded<MappingList> mappings;
};
PER_CORE PerCore<std::array<Bucket, 1 << kBucketBits>> buckets;

struct alignas(kCacheLine) {
  std::atomic<unsigned> count;
} revocations;

Guarded<MappingList>& mappings_of(const PageSource* source, unsigned core) {
  return buckets.on(core)[hash_word(reinterpret_cast<u64>(source), kBucketBits)].mappings;
}

bool mark_mapped(Page& page) {
  Page::Mapped seen = page.mapped.load();
  if (seen == Page::Mapped::kPerhaps) [[likely]]
    return true;
  if (seen == Page::Mapped::kNever)
    page.mapped.compare_exchange_strong(seen, Page::Mapped::kPerhaps);
  return seen != Page::Mapped::kRevoked;
}

// A walk over lists of mappings, with a safe point now and then.
//
// A list's lock comes after range locks, so the walk drops it at each mapping. That stays on its
// list while it is borrowed, even if it expires, and across a safe point the walk holds it.
class MappingWalk {
 public:
  // Calls visit(FileMapping&) for those that are wanted and have not expired, until that returns
  // false. It may have safe points of its own once it has called hold().
  bool all_of(Guarded<MappingList>& list, auto is_wanted, auto visit) {
    for (FileMapping* file = nullptr; (file = next(list, file, is_wanted));) {
      if (is_wanted(*file)) {
        if (!visit(*file)) return false;
        is_due_ |= visits_.is_due();
      }
      if (is_due_ && hold(*file)) is_due_ = false, yield_point();
    }
    return true;
  }

  bool all_of(const PageSource* source, auto visit) {
    auto is_wanted = [source](const FileMapping& file) { return file.shape.source == source; };
    for (unsigned core = 0; core < core_count(); core++) {
      if (!all_of(mappings_of(source, core), is_wanted, visit)) return false;
    }
    return true;
  }

  // Fails if the mapping has expired.
  bool hold(FileMapping& file) {
    return static_cast<bool>(held_ = Ref<FileMapping>::upgrade(&file));
  }

 private:
  FileMapping* next(Guarded<MappingList>& list, FileMapping* previous, auto is_wanted) {
    auto mappings = list.lock();
    FileMapping* file = previous ? MappingList::after(previous) : mappings->front();
    for (; file; file = MappingList::after(file)) {
      is_due_ |= looks_.is_due();
      if ((is_due_ || is_wanted(*file)) && !file->expired()) break;
    }
    return file;
  }

  Pacer looks_{4096}, visits_{32};
  bool is_due_ = false;
  Ref<FileMapping> held_;
};

}  // namespace

Ref<AddressSpace> WeakSpace::upgrade() const { return Ref<AddressSpace>::upgrade(space.load()); }

[[gnu::noinline]] FileMapping::FileMapping(WeakSpace& space, Range pages, const Shape& shape)
    : Refcounted(Mode::kEager), shape(shape), pages(pages), space(space), home_core_(this_core()) {
  space.ref();
  shape.source->ref();
  if (CountedSource* counted = CountedSource::from(shape.source)) counted->note_mapping_made();
  if (shape.path.mount) shape.path.mount->ref(), shape.path.name->ref();
  mappings_of(shape.source, home_core_).lock()->push_front(this);
}

FileMapping::~FileMapping() { mappings_of(shape.source, home_core_).lock()->remove(this); }

void FileMapping::expire() {
  if (CountedSource* counted = CountedSource::from(shape.source)) counted->note_mapping_ended();
  shape.source->unref();
  if (shape.path.mount) shape.path.mount->unref(), shape.path.name->unref();
  space.unref();
}

[[gnu::noinline]] Result<Page*> FileMapping::page_for_fault(u64 page, bool will_write) const {
  for (;;) {
    Page* found = TRY(shape.source->page_for_fault(index_of(page), will_write));
    if (mark_mapped(*found)) return found;
  }
}

void FileMapping::resident_pages(u64 first, std::span<Page*> found) const {
  shape.source->resident_pages(index_of(first), found);
  for (Page*& page : found) {
    if (page && !mark_mapped(*page)) page = nullptr;
  }
}

bool FileMapping::any_writes_through(const Refcounted& mount) {
  auto writes = [&mount](const FileMapping& file) {
    return file.shape.path.mount == &mount && file.shape.may_write_source();
  };
  MappingWalk walk;
  for (unsigned core = 0; core < core_count(); core++, yield_point()) {
    for (Bucket& bucket : buckets.on(core)) {
      if (!walk.all_of(bucket.mappings, writes, [](FileMapping&) { return false; })) return true;
    }
  }
  return false;
}

bool FileMapping::revocation_in_progress() { return revocations.count.load() > 0; }

void AddressSpace::revoke(Range range, const FileMapping* copies_of) {
  static_cast<void>(change_in_steps(range, [copies_of](LockedRange& locked, Range part) {
    locked.withdraw(part, locked.survey_cores(part));
    if (copies_of) locked.forget_private_pages(part, copies_of);
    return Result<>();
  }));
}

void PageSource::revoke_pages(PageList& pages, Range indices, bool private_copies_too) {
  bool mapped = false;
  for (Page& page : pages) {
    mapped |= page.mapped.exchange(Page::Mapped::kRevoked) == Page::Mapped::kPerhaps;
  }
  if (mapped) {
    revocations.count++;
    MappingWalk walk;
    walk.all_of(this, [&](FileMapping& file) {
      Range range = file.pages_at(indices);
      Ref<AddressSpace> space = range.empty() ? nullptr : file.space.upgrade();
      bool is_long = range.size() > kPagesPerVisit || (space && space->is_forking());
      if (!space || (is_long && !walk.hold(file))) return true;
      if (is_long) space->await_fork();
      space->revoke(range, private_copies_too ? &file : nullptr);
      if (is_long) yield_point();
      return true;
    });
    revocations.count--;
  }
  retire_pages(pages);
}

bool PageSource::is_mapped_for_writing() const {
  return !MappingWalk().all_of(this,
                               [](FileMapping& file) { return !file.shape.may_write_source(); });
}

u64 PageSource::count_mappings(u64 index) const {
  u64 count = 0;
  MappingWalk().all_of(this, [&](FileMapping& file) {
    count += !file.pages_at({index, index + 1}).empty();
    return true;
  });
  return count;
}
