// Page tables hold no reference to a file's page, so a fault and a truncation meet on the page's
// `mapped` word instead. Either the fault sees kRevoked and asks the source again, or the
// truncation sees kPerhaps and visits every view, where it waits for the fault's range lock.
#include "vm/view.hh"

#include "vm/locked_range.hh"

namespace {

using ViewList = List<View, &View::link>;

constexpr unsigned kBucketBits = 5;
struct alignas(kCacheLine) Bucket {
  Guarded<ViewList> views;
};
PER_CORE PerCore<std::array<Bucket, 1 << kBucketBits>> buckets;

struct alignas(kCacheLine) {
  std::atomic<unsigned> count;
} revocations;

Guarded<ViewList>& views_of(const PageSource* source, unsigned core) {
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
View* next_view(const PageSource* source, unsigned core, View* previous) {
  auto views = views_of(source, core).lock();
  View* view = previous ? ViewList::after(previous) : views->front();
  while (view && (view->shape.source != source || view->expired())) view = ViewList::after(view);
  return view;
}

void revoke_from(const View& view, Range indices, bool private_copies_too) {
  indices = indices & Range{view.index_of(view.pages.first), view.index_of(view.pages.end)};
  Ref<AddressSpace> space = indices.empty() ? nullptr : view.anchor.upgrade();
  if (!space) return;

  Range range = {indices.first + view.shape.origin, indices.end + view.shape.origin};
  LockedRange locked(*space, range);
  locked.withdraw(range, locked.survey_users(range));
  if (private_copies_too) locked.forget_private_pages(range, &view);
}

}  // namespace

Ref<AddressSpace> Anchor::upgrade() const { return Ref<AddressSpace>::upgrade(space.load()); }

[[gnu::noinline]] View::View(Anchor& anchor, Range pages, const Shape& shape)
    : Refcounted(Mode::kEager),
      shape(shape),
      pages(pages),
      anchor(anchor),
      home_core_(this_core()) {
  anchor.ref();
  shape.source->ref();
  views_of(shape.source, home_core_).lock()->push_front(this);
}

View::~View() { views_of(shape.source, home_core_).lock()->remove(this); }

void View::expire() {
  shape.source->unref();
  anchor.unref();
}

[[gnu::noinline]] Result<Page*> View::page_for_fault(u64 page, bool will_write) const {
  for (;;) {
    Page* found = TRY(shape.source->page_for_fault(index_of(page), will_write));
    if (mark_mapped(*found)) return found;
  }
}

void View::resident_pages(u64 first, std::span<Page*> found) const {
  shape.source->resident_pages(index_of(first), found);
  for (Page*& page : found) {
    if (page && !mark_mapped(*page)) page = nullptr;
  }
}

bool View::revocation_in_progress() { return revocations.count.load() > 0; }

void PageSource::revoke_pages(PageList& pages, u64 first, u64 end) {
  bool mapped = false;
  for (Page& page : pages) {
    mapped |= page.mapped.exchange(Page::Mapped::kRevoked) == Page::Mapped::kPerhaps;
  }
  if (mapped) {
    revocations.count++;
    for (unsigned core = 0; core < core_count(); core++) {
      for (View* view = nullptr; (view = next_view(this, core, view));) {
        revoke_from(*view, {first, end}, end == kTruncated);
      }
    }
    revocations.count--;
  }
  retire_pages(pages);
}

bool PageSource::is_mapped_for_writing() const {
  for (unsigned core = 0; core < core_count(); core++) {
    for (View* view = nullptr; (view = next_view(this, core, view));) {
      if (view->shape.shared && view->shape.may_write) return true;
    }
  }
  return false;
}

u64 PageSource::count_mappings(u64 index) const {
  u64 count = 0;
  for (unsigned core = 0; core < core_count(); core++) {
    for (View* view = nullptr; (view = next_view(this, core, view));)
      count += index - view->index_of(view->pages.first) < view->pages.size();
  }
  return count;
}
