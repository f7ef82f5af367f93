// System V shared memory.
//
// Nothing counts a segment's attachments, because every fork and exit would have to write the
// count. IPC_STAT finds them by looking through the address spaces.
#include <linux/shm.h>

#include "fs/program.hh"
#include "kernel/ipc/sysv/object.hh"
#include "kernel/proc/syscall.hh"
#include "kernel/proc/user_memory.hh"

namespace {

// In the mode that IPC_STAT reports. Linux keeps these out of its UAPI headers.
constexpr u32 kToBeDestroyed = 01000, kLocked = 02000;

class Segment final : public PageSource, public IpcObject, public SlabAllocated<Segment> {
 public:
  static Result<Ref<Segment>> create(size_t size) {
    if (size == 0 || size > USER_LIMIT) return Error(EINVAL);
    if (pages_for(size) > memory_usage().total_pages) return Error(ENOMEM);
    return make_ref<Segment>(TRY(create_anonymous_source(round_up(size, kPageSize))), size);
  }
  Segment(Ref<PageSource> memory, size_t size)
      : PageSource(Mode::kScalable), memory_(std::move(memory)), size_(size) {}

  size_t size() const { return size_; }
  void after_removal() {}  // the identifier lasts as long as the attachments do
  bool is_gone() const { return removed() && count_attachments() == 0; }

  Result<u64> attach(Task& task, u64 address, int flags);
  // Whether the segment is attached with its first page here.
  bool detach(Task& task, u64 first_page);
  Result<> control(const Credentials& caller, int command, UserInOut<shmid64_ds> user_status);
  shmid64_ds status() const;
  u64 count_resident();

  Result<Page*> page_for_fault(u64 index, bool will_write) override {
    return memory_->page_for_fault(index, will_write);
  }
  Page* resident_page(u64 index) override { return memory_->resident_page(index); }

 private:
  void expire() override;
  u64 count_attachments() const;

  Ref<PageSource> memory_;
  size_t size_;
  int creator_ = current_task().process().pid();
  bool locked_ = false;

  alignas(kCacheLine) int last_user_ = 0;
  long attach_time_ = 0, detach_time_ = 0;
};

constinit IpcTable<Segment> segments;

void Segment::expire() { segments.erase(*this); }

u64 Segment::count_attachments() const {
  u64 count = 0;
  for_each_process([&](Process& process) {
    Borrowed<Task> thread = process.any_thread();
    auto space = Ref<AddressSpace>::upgrade(thread ? thread->address_space.get() : nullptr);
    if (!space) return;
    std::optional<u64> last_base;
    space->inspect(kUserPages, [&](Range part, const Mapping& mapping, bool) {
      u64 base = part.first - mapping.first_index;
      if (mapping.source == this && std::exchange(last_base, base) != base) count++;
    });
  });
  return count;
}

Result<u64> Segment::attach(Task& task, u64 address, int flags) {
  bool writable = !(flags & SHM_RDONLY), executable = flags & SHM_EXEC;
  TRY(check_access(task.credentials(), kRead | (writable * kWrite) | (executable * kExecute)));
  u8 protection = PROT_READ | (writable * PROT_WRITE) | (executable * PROT_EXEC);
  Mapping mapping = {
      .protection = protection, .source = this, .shared = true, .may_write = writable};

  u64 first = address >> kPageShift, pages = pages_for(size_);
  if (address % kPageSize && !(flags & SHM_RND)) return Error(EINVAL);
  u64 placement = 0;
  if (address) {
    if (first < kUserPages.first || first + pages > kUserPages.end) return Error(EINVAL);
    placement = flags & SHM_REMAP ? MAP_FIXED : MAP_FIXED_NOREPLACE;
  } else if (flags & SHM_REMAP) {
    return Error(EINVAL);
  }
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

Result<> Segment::control(const Credentials& caller, int command,
                          UserInOut<shmid64_ds> user_status) {
  switch (command) {
    case IPC_RMID: return segments.remove(caller, *this);
    case IPC_SET: return change_owner(caller, TRY(user_status.load()).shm_perm);
    case SHM_LOCK:
    case SHM_UNLOCK:  // there is no swap, so pages stay in memory either way
      TRY(check_owner(caller));
      locked_ = command == SHM_LOCK;
      return {};
    case IPC_STAT: TRY(check_access(caller, kRead)); return user_status.store(status());
  }
  return Error(EINVAL);
}

shmid64_ds Segment::status() const {
  shmid64_ds status;
  zero_bytes(&status, sizeof status);
  status.shm_perm = permissions_;
  status.shm_perm.mode |= (removed() * kToBeDestroyed) | (locked_ * kLocked);
  status.shm_segsz = size_, status.shm_nattch = count_attachments();
  status.shm_atime = attach_time_, status.shm_dtime = detach_time_, status.shm_ctime = change_time_;
  status.shm_cpid = creator_, status.shm_lpid = last_user_;
  return status;
}

u64 Segment::count_resident() {
  return static_cast<Inode&>(*memory_).ledger.count(Ledger::kContents);
}

Result<long> report_limits(u64 address) {
  shminfo64 limits = {.shmmax = USER_LIMIT,
                      .shmmin = SHMMIN,
                      .shmmni = segments.kCapacity,
                      .shmseg = segments.kCapacity,
                      .shmall = segments.kCapacity * pages_for(USER_LIMIT)};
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

REPEATABLE_SYSCALL(shmget, int key, size_t size, int flags) {
  if (flags & SHM_HUGETLB) return Error(ENOMEM);  // as on Linux with no huge pages set aside
  return segments.get(task.credentials(), key, flags, size);
}

REPEATABLE_SYSCALL(shmat, int id, u64 address, int flags) {
  return TRY(find_segment(id))->attach(task, address, flags);
}

REPEATABLE_SYSCALL(shmdt, u64 address) {
  u64 page = address >> kPageShift;
  if (address % kPageSize || page < kUserPages.first) return Error(EINVAL);
  bool detached = false;
  segments.for_each([&](Segment& segment) { detached = detached || segment.detach(task, page); });
  if (!detached) return Error(EINVAL);
  return 0;
}

SYSCALL(shmctl, int id, int command, UserInOut<shmid64_ds> status) {
  const Credentials& caller = task.credentials();
  switch (command) {
    case IPC_INFO: return report_limits(status.address());
    case SHM_INFO: return report_usage(status.address());
    case SHM_STAT: return segments.report_at(id, caller, IpcObject::kRead, status);
    case SHM_STAT_ANY: return segments.report_at(id, caller, 0, status);
    default: return zero_or_error(TRY(find_segment(id))->control(caller, command, status));
  }
}
