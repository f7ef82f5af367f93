// System V shared memory.
//
// Nothing counts a segment's attachments, because every fork and exit would have to write the
// count. IPC_STAT finds them by looking through the address spaces.
#include <linux/shm.h>

#include "fs/memfs/shmem.hh"
#include "kernel/ipc/sysv/object.hh"
#include "kernel/log/unimplemented.hh"
#include "kernel/syscall/syscall.hh"
#include "vm/calls/user_memory.hh"

namespace {

// In the mode that IPC_STAT reports. Linux keeps these out of its UAPI headers.
constexpr u32 kToBeDestroyed = 01000, kLocked = 02000;

class Segment final : public PageSource, public IpcObject, public SlabAllocated<Segment> {
 public:
  static Result<Ref<Segment>> create(size_t size, int flags) {
    if (size == 0 || size > kLargestSegment) return Error(EINVAL);
    if (flags & SHM_HUGETLB)
      return UNIMPLEMENTED(ENOMEM, "shmget", "huge pages that are set aside");
    if (!(flags & SHM_NORESERVE) && pages_for(size) > memory_usage().total_pages)
      return Error(ENOMEM);
    return make_ref<Segment>(TRY(create_shared_zeros(round_up(size, kPageSize), Use::kObject)),
                             size);
  }
  Segment(Ref<MemfsFile> memory, size_t size)
      : PageSource(Mode::kScalable), memory_(std::move(memory)), size_(size) {}

  size_t size() const { return size_; }
  void after_removal() {}  // the identifier lasts as long as the attachments do
  bool is_gone() const { return removed() && count_attachments() == 0; }

  Result<u64> attach(Task& task, u64 address, int flags);
  // Whether the segment is attached with its first page here.
  bool detach(Task& task, u64 first_page);
  // There is no swap, so pages stay in memory either way.
  Result<> lock(Task& task);
  Result<> unlock(const Credentials& caller);
  shmid64_ds status() const { return status_with(count_attachments()); }
  shmid64_ds status_with(u64 attachments) const;
  u64 count_resident();

  Result<Page*> page_for_fault(u64 index, bool will_write) override {
    return memory_->page_for_fault(index, will_write);
  }
  Page* resident_page(u64 index) override { return memory_->resident_page(index); }

 private:
  void expire() override;
  u64 count_attachments() const;

  Ref<MemfsFile> memory_;
  size_t size_;
  int creator_ = current_task().process().pid();
  std::optional<u32> locked_by_;  // a user

  alignas(kCacheLine) int last_user_ = 0;
  long attach_time_ = 0, detach_time_ = 0;
};

constinit IpcTable<Segment> segments;

void Segment::expire() { segments.erase(*this); }

// Calls visit(source) for each place where a source that is wanted has been mapped.
void for_each_attachment(auto is_wanted, auto visit) {
  for_each_process_slowly([&](Process& process) {
    Borrowed<Task> thread = process.any_thread();
    auto space = Ref<AddressSpace>::upgrade(thread ? thread->address_space.get() : nullptr);
    if (!space) return;
    std::pair<const PageSource*, u64> last;
    space->inspect(kUserPages, [&](Range part, const Mapping& mapping, bool) {
      decltype(last) place = {mapping.source, part.first - mapping.first_index};
      if (is_wanted(mapping.source) && std::exchange(last, place) != place) visit(mapping.source);
    });
  });
}

u64 Segment::count_attachments() const {
  u64 count = 0;
  for_each_attachment([this](const PageSource* source) { return source == this; },
                      [&](const PageSource*) { count++; });
  return count;
}

Result<u64> Segment::attach(Task& task, u64 address, int flags) {
  bool writable = !(flags & SHM_RDONLY), executable = flags & SHM_EXEC;
  TRY(check_access(task.credentials(), kRead | (writable * kWrite) | (executable * kExecute)));
  u8 protection = PROT_READ | (writable * PROT_WRITE) | (executable * PROT_EXEC);
  Mapping mapping = {
      .protection = protection,
      .source = this,
      .shared = true,
      .max_protection = static_cast<u8>(PROT_READ | PROT_EXEC | (writable ? PROT_WRITE : 0))};

  u64 first = address >> kPageShift, pages = pages_for(size_);
  if (!(flags & SHM_REMAP) && (first << kPageShift) + size_ < size_) return Error(EINVAL);
  u64 placement = !address ? 0 : flags & SHM_REMAP ? MAP_FIXED : MAP_FIXED_NOREPLACE;
  Result<u64> mapped = map_memory(task, first << kPageShift, pages, placement, mapping);
  if (!mapped) return Error(mapped.error() == EEXIST ? EINVAL : mapped.error());
  last_user_ = task.process().pid(), attach_time_ = seconds_now();
  return *mapped << kPageShift;
}

bool Segment::detach(Task& task, u64 first_page) {
  // The program may have unmapped parts, and mapped other things there.
  Range rest = {first_page, std::min(first_page + pages_for(size_), kUserPages.end)};
  while (rest.first < rest.end) {
    Range run = {0, 0};
    task.space().inspect(rest, [&](Range part, const Mapping& mapping, bool) {
      if (mapping.source != this || part.first - mapping.first_index != first_page) return;
      if (run.end == 0) run = part;
      if (run.end == part.first) run.end = part.end;
    });
    if (run.end == 0 || !task.space().unmap(run)) break;
    rest.first = run.end;
    last_user_ = task.process().pid(), detach_time_ = seconds_now();
  }
  return rest.first != first_page;
}

// RLIMIT_MEMLOCK covers all the segments that a user has locked.
Result<> Segment::lock(Task& task) {
  const Credentials& caller = task.credentials();
  TRY(check_owner(caller));
  u64 limit = caller.privileged() ? RLIM64_INFINITY : task.process().limit(RLIMIT_MEMLOCK);
  if (limit == 0) return Error(EPERM);
  if (locked_by_) return {};
  u64 pages = pages_for(size_);
  segments.for_each([&](Segment& other) {
    if (other.locked_by_ == caller.user.real) pages += pages_for(other.size_);
  });
  if (pages > limit >> kPageShift) return Error(ENOMEM);
  locked_by_ = caller.user.real;
  return {};
}

Result<> Segment::unlock(const Credentials& caller) {
  TRY(check_owner(caller));
  locked_by_.reset();
  return {};
}

shmid64_ds Segment::status_with(u64 attachments) const {
  shmid64_ds status;
  zero_bytes(&status, sizeof status);
  status.shm_perm = permissions_;
  status.shm_perm.mode |= (removed() * kToBeDestroyed) | (locked_by_ ? kLocked : 0);
  status.shm_segsz = size_, status.shm_nattch = attachments;
  status.shm_atime = attach_time_, status.shm_dtime = detach_time_, status.shm_ctime = change_time_;
  status.shm_cpid = creator_, status.shm_lpid = last_user_;
  return status;
}

u64 Segment::count_resident() { return memory_->counters.count(InodeCounters::kContents); }

Result<long> report_limits(u64 address) {
  shminfo64 limits = {.shmmax = kLargestSegment,
                      .shmmin = SHMMIN,
                      .shmmni = segments.kCapacity,
                      .shmseg = segments.kCapacity,
                      .shmall = kMostSegmentPages};
  return segments.summarize(limits, address, [](Segment&) {});
}

Result<long> report_usage(u64 address) {
  shm_info usage;
  zero_bytes(&usage, sizeof usage);
  return segments.summarize(usage, address, [&](Segment& segment) {
    usage.used_ids++;
    usage.shm_tot += pages_for(segment.size());
    usage.shm_rss += segment.count_resident();
  });
}

Result<Ref<Segment>> find_segment(int id) {
  auto segment = Ref<Segment>::upgrade(TRY(segments.find(id)));
  if (!segment || segment->is_gone()) return Error(EINVAL);
  return segment;
}

}  // namespace

// One walk over the address spaces serves all the segments.
Result<> print_segments(TextSink& text) {
  struct Tally {
    const PageSource* segment;
    u64 attachments;
  };
  auto storage = TRY(HeapArray<Tally>::create(kMostIpcObjects));
  size_t count = 0;
  segments.for_each([&](Segment& segment) { storage[count++] = {&segment, 0}; });
  std::span tallies(storage.data(), count);
  std::ranges::sort(tallies, {}, &Tally::segment);
  auto tally_of = [&](const PageSource* source) {
    auto found = std::ranges::lower_bound(tallies, source, {}, &Tally::segment);
    return found != tallies.end() && found->segment == source ? &*found : nullptr;
  };
  if (count > 0) {
    for_each_attachment([&](const PageSource* source) { return tally_of(source) != nullptr; },
                        [&](const PageSource* source) { tally_of(source)->attachments++; });
  }

  text.append(
      "       key      shmid perms                  size  cpid  lpid nattch   uid   gid  cuid  cgid"
      "      atime      dtime      ctime                   rss                  swap\n");
  segments.for_each_slowly([&](Segment& segment) {
    Tally* tally = tally_of(&segment);
    if (!tally || (segment.removed() && tally->attachments == 0)) return;
    shmid64_ds status = segment.status_with(tally->attachments);
    segment.print_name(text, status.shm_perm);
    text.print(" %21lu %5u %5u  %5lu", status.shm_segsz, status.shm_cpid, status.shm_lpid,
               status.shm_nattch);
    segment.print_owners(text);
    text.print(" %10ld %10ld %10ld %21lu %21d\n", status.shm_atime, status.shm_dtime,
               status.shm_ctime, segment.count_resident() * kPageSize, 0);
  });
  return {};
}

REPEATABLE_SYSCALL(shmget, int key, size_t size, int flags) {
  return segments.get(task.credentials(), key, flags, size);
}

REPEATABLE_SYSCALL(shmat, int id, u64 address, int flags) {
  if (address % kPageSize && !(flags & SHM_RND)) return Error(EINVAL);
  if (address < kPageSize && flags & SHM_REMAP) return Error(EINVAL);
  return TRY(find_segment(id))->attach(task, address, flags);
}

REPEATABLE_SYSCALL(shmdt, u64 address) {
  u64 page = address >> kPageShift;
  if (address % kPageSize || page < kUserPages.first) return Error(EINVAL);
  bool detached = false;
  segments.for_each_slowly(
      [&](Segment& segment) { detached = detached || segment.detach(task, page); });
  if (!detached) return Error(EINVAL);
  return 0;
}

SYSCALL(shmctl, int id, int command, UserInOut<shmid64_ds> status) {
  if (id < 0) return Error(EINVAL);
  const Credentials& caller = task.credentials();
  switch (command) {
    case IPC_INFO: return report_limits(status.address());
    case SHM_INFO: return report_usage(status.address());
    case SHM_STAT: return segments.report_at(id, caller, IpcObject::kRead, status);
    case SHM_STAT_ANY: return segments.report_at(id, caller, 0, status);
    case SHM_LOCK: return zero_or_error(TRY(find_segment(id))->lock(task));
    case SHM_UNLOCK: return zero_or_error(TRY(find_segment(id))->unlock(caller));
    case IPC_RMID: return zero_or_error(segments.remove(caller, *TRY(find_segment(id))));
    case IPC_SET: {
      ipc64_perm wanted = TRY(status.load()).shm_perm;
      return zero_or_error(TRY(find_segment(id))->change_owner(caller, wanted));
    }
    case IPC_STAT: {
      Ref<Segment> segment = TRY(find_segment(id));
      TRY(segment->check_access(caller, IpcObject::kRead));
      return zero_or_error(status.store(segment->status()));
    }
  }
  return Error(EINVAL);
}
