// slowfs: a file system that answers late and sometimes fails, for testing all that has to wait.
//
// It is the memory file system, made forgetful. A directory counts as not loaded until it has been
// asked for, and again after each change. A file remembers only its last few ranges, and forgets
// them when it is opened or changed. Each load goes as a disk's would: the call that needs it
// answers "would block", a timer stands for the device's interrupt, and deferred work finishes it.
//
// It takes the options of tmpfs, and these:
//
//   delay=N   a load takes up to N microseconds; 100 by default
//   fail=N    about one load in N fails with EIO; by default none does
//   seed=N    chooses which
#include <linux/magic.h>

#include "fs/memfs/directory.hh"
#include "fs/memfs/file.hh"
#include "fs/memfs/superblock.hh"
#include "fs/mount/types.hh"
#include "kernel/time/timer.hh"

namespace {

// What a load fills.
class Loadable {
 public:
  virtual void loaded(Range pages) = 0;

 protected:
  ~Loadable() = default;
};

class Load final : public Completion, Timer, Work {
 public:
  Load(Inode& inode, Loadable& target, Range pages, int error)
      : inode_(inode), target_(target), pages_(pages), error_(error) {}

  void begin(Nanoseconds delay) {
    ref();  // until it has run
    start(monotonic_now() + delay);
  }

 private:
  Nanoseconds fire(Nanoseconds) override {
    queue();
    return kForever;
  }
  void run() override {
    if (!error_) target_.loaded(pages_);
    complete(error_);
    unref();
  }

  const Ref<Inode> inode_;
  Loadable& target_;
  const Range pages_;
  const int error_;
};

class SlowSuperblock final : public MemfsSuperblock, public SlabAllocated<SlowSuperblock> {
 public:
  using SlabAllocated<SlowSuperblock>::operator new;
  using SlabAllocated<SlowSuperblock>::operator delete;

  SlowSuperblock()
      : MemfsSuperblock({.type = "slowfs",
                         .magic = TMPFS_MAGIC,
                         .has_xattrs = true,
                         .is_shmem = true,
                         .observes_changes = true}) {}

  static Error start_load(Inode& inode, Loadable& target, Range pages) {
    auto& self = static_cast<SlowSuperblock&>(inode.superblock());
    u32 one_in = self.fail_one_in_.load(relaxed);
    int error = one_in && self.next_random() % one_in == 0 ? EIO : 0;
    Ref<Load> load = TRY(make_ref<Load>(inode, target, pages, error));
    load->begin(self.next_random() % (u64{self.delay_.load(relaxed)} + 1) * kMicrosecond);
    return would_block(std::move(load));
  }

  Result<Ref<Inode>> create_inode(const InodeAttributes& attributes, u32 device,
                                  std::string_view target) override;
  void changed(Inode& inode, Change change) override;

  Result<> configure(MountOptions options) override {
    Settings wanted = settings();
    u32 delay = delay_, one_in = fail_one_in_;
    std::optional<u32> seed;
    TRY(options.for_each([&](MountOption option) -> Result<> {
      if (option.name == "delay") return delay = TRY(option.number()), Result<>();
      if (option.name == "fail") return one_in = TRY(option.number()), Result<>();
      if (option.name == "seed") return seed = TRY(option.number()), Result<>();
      return wanted.parse(option);
    }));
    TRY(apply(wanted));
    delay_ = delay, fail_one_in_ = one_in;
    if (seed) draws_ = u64{*seed} << 32;
    return {};
  }

  void print_options(TextSink& text) const override {
    MemfsSuperblock::print_options(text);
    text.print(",delay=%u,fail=%u", delay_.load(), fail_one_in_.load());
  }

 private:
  u64 next_random() {
    u64 word = hash_word(++draws_, 64);
    return hash_word(word ^ word >> 32, 32);
  }

  std::atomic<u32> delay_ = 100, fail_one_in_ = 0;
  std::atomic<u64> draws_ = 0;
};

class SlowDirectory final : public MemfsDirectory, Loadable, public SlabAllocated<SlowDirectory> {
 public:
  using SlabAllocated<SlowDirectory>::operator new;
  using SlabAllocated<SlowDirectory>::operator delete;

  explicit SlowDirectory(const InodeAttributes& attributes)
      : MemfsDirectory(attributes, Caching::kSomeNames) {}

  void forget() { is_loaded_ = false; }

  Result<> list(Listing& listing) override {
    TRY(require());
    return MemfsDirectory::list(listing);
  }

 private:
  Result<Borrowed<Dentry>> lookup_uncached(Name name) override {
    TRY(require());
    return lookup_cached(name);
  }
  Result<> require() {
    return is_loaded_ ? Result<>() : SlowSuperblock::start_load(*this, *this, {});
  }
  void loaded(Range) override { is_loaded_ = true; }

  std::atomic<bool> is_loaded_ = false;
};

class SlowFile final : public MemfsFile, Loadable, public SlabAllocated<SlowFile> {
 public:
  using SlabAllocated<SlowFile>::operator new;
  using SlabAllocated<SlowFile>::operator delete;

  explicit SlowFile(const InodeAttributes& attributes)
      : MemfsFile(attributes, Backing::kSlowerStore) {}

  void forget() { *recent_.lock() = {}; }

  Result<Ref<File>> open(int flags) override {
    forget();
    return MemfsFile::open(flags);
  }

 private:
  bool is_loaded(Range pages) override {
    auto recent = recent_.lock();
    return std::ranges::any_of(recent->ranges, [&](Range range) { return range.covers(pages); });
  }
  Error start_loading(Range pages) override {
    return SlowSuperblock::start_load(*this, *this, pages);
  }
  void loaded(Range pages) override {
    auto recent = recent_.lock();
    recent->ranges[recent->count++ % recent->ranges.size()] = pages;
  }

  struct Recent {
    std::array<Range, 32> ranges;
    u64 count;
  };
  Guarded<Recent> recent_;
};

Result<Ref<Inode>> SlowSuperblock::create_inode(const InodeAttributes& attributes, u32 device,
                                                std::string_view target) {
  if (S_ISDIR(attributes.mode)) return make_ref<SlowDirectory>(attributes);
  if (S_ISREG(attributes.mode)) return make_ref<SlowFile>(attributes);
  return MemfsSuperblock::create_inode(attributes, device, target);
}

void SlowSuperblock::changed(Inode& inode, Change change) {
  if (change == Change::kEntries) static_cast<SlowDirectory&>(inode).forget();
  if (change == Change::kContents && inode.as_regular()) static_cast<SlowFile&>(inode).forget();
}

const FileSystemType slowfs("slowfs", []() -> Result<Ref<Mount>> {
  return TRY(make_ref<SlowSuperblock>())->start(S_ISVTX | 0777);
});

}  // namespace
