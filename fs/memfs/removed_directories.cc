// Freeing a removed tree.
//
// A removed directory keeps its parent, for "..", until it is freed itself. Refcache takes some
// epochs to confirm each zero, so a deep tree would come back one level at a time, for hours.
// Instead, a directory that is freed has the whole chain of removed ones above it reviewed at once.
// Each that turns out to have no reference but its dead child's lets go of its parent.
#include "fs/memfs/directory.hh"

class MemfsDirectory::AncestorReview final : public Retirable,
                                             public SlabAllocated<AncestorReview> {
 public:
  // Nothing can reach the directory through this reference.
  static void start(Ref<Directory> lowest) {
    if (!is_removed(*lowest) || !is_removed(lowest->parent())) return;
    auto* review = new AncestorReview(std::move(lowest));
    if (review) review->begin();
  }
  ~AncestorReview() override = default;

 private:
  static constexpr unsigned kMostLevels = 2048;  // between safe points

  explicit AncestorReview(Ref<Directory> lowest) : lowest_(std::move(lowest)) {}

  static bool is_removed(Directory& directory) {
    return directory.is_removed() && directory.dentry.parent();
  }

  void begin() {
    for (Directory* next = lowest_.get();
         levels_ < kMostLevels && is_removed(*next) && next->begin_sole_review();
         next = &next->parent()) {
      levels_++;
    }
    retire();
  }

  void reclaim() override {
    bool unreachable = true;
    Directory* next = lowest_.get();
    for (unsigned level = 0; level < levels_; level++) {
      Directory& directory = *std::exchange(next, &next->parent());
      unreachable &= directory.end_sole_review();
      if (unreachable) lowest_ = directory.dentry.take_parent();
    }
    if (unreachable && std::exchange(levels_, 0) == kMostLevels) return begin();
    delete this;
  }

  Ref<Directory> lowest_;
  unsigned levels_ = 0;
};

MemfsDirectory::~MemfsDirectory() {
  if (dentry.parent()) AncestorReview::start(dentry.take_parent());
}
