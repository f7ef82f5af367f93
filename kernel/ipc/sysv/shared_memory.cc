// System V shared memory.
//
// A segment's attachments are its mappings, which each core counts for itself: see CountedSource.
#include <linux/sched.h>
#include <linux/shm.h>

#include "fs/memfs/shmem.hh"
#include "kernel/ipc/sysv/table.hh"
#include "kernel/log/unimplemented.hh"
#include "kernel/mem/pool.hh"
#include "kernel/syscall/syscall.hh"
#include "kernel/task/hooks.hh"
#include "vm/calls/user_memory.hh"
#include "vm/space/counted_source.hh"

namespace {

// In the mode that IPC_STAT reports. Linux keeps these out of its UAPI headers.
constexpr u32 kToBeDestroyed = 01000, kLocked = 02000;

class Segment final : public CountedSource, public IpcObject, public SlabAllocated<Segment> {
 public:
  static Result<Ref<Segment>> create(size_t size, int flags) {
    if (size == 0 || size > std::min<u64>(largest_segment.get(), USER_LIMIT)) return Error(EINVAL);
    if (flags & SHM_HUGETLB)
      return UNIMPLEMENTED(ENOMEM, "shmget", "huge pages that are set aside");
    if (!(flags & SHM_NORESERVE) && pages_for(size) > pool::total_pages()) return Error(ENOMEM);
    return make_ref<Segment>(TRY(create_shared_zeros(round_up(size, kPageSize), Use::kObject)),
                             size);
  }
  Segment(Ref<MemfsFile> memory, size_t size) : memory_(std::move(memory)), size_(size) {}

  static constexpr const IpcLimits& kLimits = segment_limits;
  size_t size() const { return size_; }
  size_t charged_size() const { return pages_for(size_); }
  // The identifier lasts as long as the attachments do.
  void after_removal();
  bool is_gone() const { return removed() && mappings() == 0; }

  Result<u64> attach(Task& task, u64 address, int flags);
  // Whether the segment is attached with its first page here.
  bool detach(Task& task, u64 first_page);
  // There is no swap, so pages stay in memory either way.
  Result<> lock(Task& task);
  Result<> unlock(const Credentials& caller);
  shmid64_ds status();
  u64 count_resident();

  Result<Page*> page_for_fault(u64 index, bool will_write) override {
    return memory_->page_for_fault(index, will_write);
  }
  bool notes_writes() const override { return false; }
  Page* resident_page(u64 index) override { return memory_->resident_page(index); }

 private:
  void expire() override;

  struct State {
    std::optional<u32> locked_by;  // a user
    int last_user = 0;
    long attach_time = 0, detach_time = 0;
  };
  void note_use(Task& task, long State::* time);
  State state() {
    return state_.read([](const State& state) { return state; });
  }

  const Ref<MemfsFile> memory_;
  const size_t size_;
  const int creator_ = current_task().process().pid();
  alignas(kCacheLine) SeqGuarded<State> state_;
};

PER_CORE PerCore<unsigned> first_free_segment;
constinit IpcTables<Segment, IpcNamespace::kSegments, first_free_segment> segments;

void Segment::after_removal() {
  if (is_gone()) free_identifier();
}

// For one whose last attachment went in some other way than by shmdt.
void Segment::expire() { free_identifier(); }

// A process's attachments are gone by the time that its parent hears of its end.
const Hook detach_at_exit(process_exit_hooks, [](Task& last) {
  if (!last.address_space || !last.space().image.may_have_segments) return;
  AddressSpace::deactivate();
  last.address_space = nullptr;
});

void expect_segments(Task& task) {
  if (bool& may_have = task.space().image.may_have_segments; !may_have) may_have = true;
}

// So that threads do not meet on the flag.
const Hook expect_from_threads(clone_hooks, [](Task& parent, Task&, u64 flags) -> Result<> {
  if (flags & CLONE_THREAD) expect_segments(parent);
  return {};
});

void Segment::note_use(Task& task, long State::* time) {
  int pid = task.process().pid();
  long now = seconds_now();
  if (State seen = state(); seen.last_user == pid && seen.*time == now) return;
  auto state = state_.lock();
  state->last_user = pid, (*state).*time = now;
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
  expect_segments(task);
  note_use(task, &State::attach_time);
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
    note_use(task, &State::detach_time);
  }
  after_removal();
  return rest.first != first_page;
}

// RLIMIT_MEMLOCK covers all the segments that a user has locked.
Result<> Segment::lock(Task& task) {
  const Credentials& caller = task.credentials();
  if (!caller.can(CAP_IPC_LOCK)) TRY(check_owner(caller));
  u64 limit = caller.can(CAP_IPC_LOCK) ? RLIM64_INFINITY : task.process().limit(RLIMIT_MEMLOCK);
  if (limit == 0) return Error(EPERM);
  if (state().locked_by) return {};
  u64 pages = pages_for(size_);
  TRY(segments.own())->for_each([&](Segment& other) {
    if (other.state().locked_by == caller.user.real) pages += pages_for(other.size_);
  });
  if (pages > limit >> kPageShift) return Error(ENOMEM);
  state_.lock()->locked_by = caller.user.real;
  return {};
}

Result<> Segment::unlock(const Credentials& caller) {
  TRY(check_owner(caller));
  state_.lock()->locked_by.reset();
  return {};
}

shmid64_ds Segment::status() {
  State current = state();
  shmid64_ds status;
  zero_bytes(&status, sizeof status);
  status.shm_perm = permissions();
  status.shm_perm.mode |= (removed() * kToBeDestroyed) | (current.locked_by ? kLocked : 0);
  status.shm_segsz = size_, status.shm_nattch = mappings();
  status.shm_atime = current.attach_time, status.shm_dtime = current.detach_time;
  status.shm_ctime = change_time();
  status.shm_cpid = id_for_caller(creator_), status.shm_lpid = id_for_caller(current.last_user);
  return status;
}

u64 Segment::count_resident() { return memory_->counters.count(InodeCounters::kContents); }

Result<long> report_limits(u64 address) {
  auto most_segments = static_cast<u64>(segment_limits.objects.get());
  shminfo64 limits = {.shmmax = static_cast<u64>(largest_segment.get()),
                      .shmmin = SHMMIN,
                      .shmmni = most_segments,
                      .shmseg = most_segments,
                      .shmall = static_cast<u64>(segment_limits.total_size.get())};
  return TRY(segments.own())->summarize(limits, address, [](Segment&) {});
}

Result<long> report_usage(u64 address) {
  shm_info usage;
  zero_bytes(&usage, sizeof usage);
  return TRY(segments.own())->summarize(usage, address, [&](Segment& segment) {
    usage.used_ids++;
    usage.shm_tot += pages_for(segment.size());
    usage.shm_rss += segment.count_resident();
  });
}

Result<Ref<Segment>> find_segment(int id) {
  auto segment = Ref<Segment>::upgrade(TRY(TRY(segments.own())->find(id)));
  if (!segment || segment->is_gone()) return Error(EINVAL);
  return segment;
}

// The segment that is mapped at `page`, if it was attached at `origin`.
Ref<Segment> segment_at(const AddressSpace& space, u64 page, u64 origin) {
  std::optional<Mapping> mapping = space.mapping_of(page);
  if (!mapping || page - mapping->first_index != origin) return nullptr;
  return Ref<Segment>::upgrade(static_cast<Segment*>(CountedSource::from(mapping->source)));
}

}  // namespace

Result<> print_segments(TextSink& text) {
  text.append(
      "       key      shmid perms                  size  cpid  lpid nattch   uid   gid  cuid  cgid"
      "      atime      dtime      ctime                   rss                  swap\n");
  TRY(segments.own())->for_each([&](Segment& segment) {
    if (segment.is_gone()) return;
    shmid64_ds status = segment.status();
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
  return TRY(segments.own())->get(task.credentials(), key, flags, size);
}

REPEATABLE_SYSCALL(shmat, int id, u64 address, int flags) {
  if (address % kPageSize && !(flags & SHM_RND)) return Error(EINVAL);
  if (address < kPageSize && flags & SHM_REMAP) return Error(EINVAL);
  return TRY(find_segment(id))->attach(task, address, flags);
}

REPEATABLE_SYSCALL(shmdt, u64 address) {
  u64 page = address >> kPageShift;
  if (address % kPageSize || page < kUserPages.first || page >= kUserPages.end)
    return Error(EINVAL);
  auto detach_from = [&](u64 mapped) {
    Ref<Segment> segment = segment_at(task.space(), mapped, page);
    return segment && segment->detach(task, page);
  };
  if (detach_from(page)) return 0;
  // The program may have unmapped the segment's first pages.
  for (Range rest = {page, kUserPages.end};; yield_point()) {
    std::optional<AddressSpace::Area> area = task.space().first_area(rest);
    if (!area) return Error(EINVAL);
    if (detach_from(area->range.first)) return 0;
    rest.first = area->range.end;
  }
}

SYSCALL(shmctl, int id, int command, UserInOut<shmid64_ds> status) {
  if (id < 0) return Error(EINVAL);
  const Credentials& caller = task.credentials();
  IpcTable<Segment>& table = *TRY(segments.own());
  switch (command) {
    case IPC_INFO: return report_limits(status.address());
    case SHM_INFO: return report_usage(status.address());
    case SHM_STAT: return table.report_at(id, caller, IpcObject::kRead, status);
    case SHM_STAT_ANY: return table.report_at(id, caller, 0, status);
    case SHM_LOCK: return zero_or_error(TRY(find_segment(id))->lock(task));
    case SHM_UNLOCK: return zero_or_error(TRY(find_segment(id))->unlock(caller));
    case IPC_RMID: return zero_or_error(table.remove(caller, *TRY(find_segment(id))));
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
