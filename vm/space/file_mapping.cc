// Page tables hold no reference to a file's page, so a fault and a truncation meet on the page's
// `mapped` word instead. Either the fault sees kRevoked and asks the source again, or the
// truncation sees kPerhaps and visits every view, where it waits for the fault's range lock.
#include "vm/space/file_mapping.hh"

#include "kernel/sched/scheduler.hh"
#include "vm/space/locked_range.hh"

namespace {

using MappingList = List<FileMapping, &FileMapping::link>;

constexpr unsigned kBucketBits = 5;
struct alignas(kCacheLine) Bucket {
  Guarded<MappingList> views;
};
PER_CORE PerCore<std::array<Bucket, 1 << kBucketBits>> buckets;

struct alignas(kCacheLine) {
  std::atomic<unsigned> count;
} revocations;

Guarded<MappingList>& mappings_of(const PageSource* source, unsigned core) {
  return buckets.on(core)[hash_word(reinterpret_cast<u64>(source), kBucketBits)].views;
}

bool mark_mapped(Page& page) {
  Page::Mapped seen = page.mapped.load();
  if (seen == Page::Mapped::kPerhaps) [[likely]]
    return true;
  if (seen == Page::Mapped::kNever)
    page.mapped.compare_exchange_strong(seen, Page::Mapped::kPerhaps);
  return seen != Page::Mapped::kRevoked;
}

// The list's lock comes after range locks, so it is dropped between views. One that expires
// meanwhile stays on the list until the caller's next safe point.
FileMapping* next_mapping(const PageSource* source, unsigned core, FileMapping* previous) {
  auto views = mappings_of(source, core).lock();
  FileMapping* view = previous ? MappingList::after(previous) : views->front();
  while (view && (view->shape.source != source || view->expired())) view = MappingList::after(view);
  return view;
}

void revoke_from(const FileMapping& view, Range indices, bool private_copies_too) {
  indices = indices & Range{view.index_of(view.pages.first), view.index_of(view.pages.end)};
  Ref<AddressSpace> space = indices.empty() ? nullptr : view.anchor.upgrade();
  if (!space) return;

  Range range = {indices.first + view.shape.origin, indices.end + view.shape.origin};
  LockedRange locked(*space, range);
  locked.withdraw(range, locked.survey_users(range));
  if (private_copies_too) locked.forget_private_pages(range, &view);
}

}  // namespace

Ref<AddressSpace> WeakSpace::upgrade() const { return Ref<AddressSpace>::upgrade(space.load()); }

[[gnu::noinline]] FileMapping::FileMapping(WeakSpace& anchor, Range pages, const Shape& shape)
    : Refcounted(Mode::kEager),
      shape(shape),
      pages(pages),
      anchor(anchor),
      home_core_(this_core()) {
  anchor.ref();
  shape.source->ref();
  if (shape.path.mount) shape.path.mount->ref(), shape.path.name->ref();
  mappings_of(shape.source, home_core_).lock()->push_front(this);
}

FileMapping::~FileMapping() { mappings_of(shape.source, home_core_).lock()->remove(this); }

void FileMapping::expire() {
  shape.source->unref();
  if (shape.path.mount) shape.path.mount->unref(), shape.path.name->unref();
  anchor.unref();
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
  for (unsigned core = 0; core < core_count(); core++) {
    for (Bucket& bucket : buckets.on(core)) {
      for (auto views = bucket.views.lock(); const FileMapping& view : *views) {
        if (view.shape.path.mount == &mount && view.shape.may_write_source() && !view.expired())
          return true;
      }
      yield_point();
    }
  }
  return false;
}

bool FileMapping::revocation_in_progress() { return revocations.count.load() > 0; }

void PageSource::revoke_pages(PageList& pages, u64 first, u64 end) {
  bool mapped = false;
  for (Page& page : pages) {
    mapped |= page.mapped.exchange(Page::Mapped::kRevoked) == Page::Mapped::kPerhaps;
  }
  if (mapped) {
    revocations.count++;
    for (unsigned core = 0; core < core_count(); core++) {
      for (FileMapping* view = nullptr; (view = next_mapping(this, core, view));) {
        revoke_from(*view, {first, end}, end == kTruncated);
      }
    }
    revocations.count--;
  }
  retire_pages(pages);
}

bool PageSource::is_mapped_for_writing() const {
  for (unsigned core = 0; core < core_count(); core++) {
    for (FileMapping* view = nullptr; (view = next_mapping(this, core, view));) {
      if (view->shape.may_write_source()) return true;
    }
  }
  return false;
}

u64 PageSource::count_mappings(u64 index) const {
  u64 count = 0;
  for (unsigned core = 0; core < core_count(); core++) {
    for (FileMapping* view = nullptr; (view = next_mapping(this, core, view));)
      count += index - view->index_of(view->pages.first) < view->pages.size();
  }
  return count;
}
