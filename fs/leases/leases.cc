// No inode counts its open files. A lease is granted at once if the inode's count of references
// shows that nobody else has it, and otherwise after a search of all descriptors. From its first
// lease on, the inode is marked, and every open comes here and is counted.
#include "fs/leases/leases.hh"

#include "fs/vfs/inode_extras.hh"
#include "fs/vfs/regular_file.hh"
#include "kernel/ipc/poll/io_signal.hh"
#include "kernel/task/searches.hh"

namespace {

// On one file. An open signals them all without a safe point.
constexpr unsigned kMostLeases = 512;

class LeaseList;

struct Lease final : Retirable, CloseWatcher, SlabAllocated<Lease> {
  Lease(LeaseList& list, File& file) : list(list), file(file) {}
  ~Lease() override = default;
  void file_closed(File& closed) override;

  bool is_breaking() const { return demanded != type; }
  bool excludes(bool writing) const { return writing || type == F_WRLCK; }

  LeaseList& list;
  File& file;
  int type = F_UNLCK, demanded = F_UNLCK;
  int pid = 0, fd = -1;
  Nanoseconds deadline = kForever;  // for giving way
  ListLink<Lease> link;
};

class LeaseList final : public Annex, public SlabAllocated<LeaseList> {
 public:
  static constexpr auto kSlot = InodeExtras::kLeases;
  explicit LeaseList(Inode& /*inode*/) {}

  // How many opens there have been that would conflict with a lease of this type.
  u64 count_opens(int type) {
    Holding locked(lock_);
    return type == F_WRLCK ? opens_ : opens_for_writing_;
  }

  // EAGAIN if that count has moved on.
  Result<> grant(File& file, int type, int pid, int fd, u64 opens_before) {
    Holding locked(lock_);
    end_overdue();
    if (opens_before != (type == F_WRLCK ? opens_ : opens_for_writing_)) return Error(EAGAIN);
    for (Lease& other : leases_) {
      if (&other.file != &file && (type == F_WRLCK || other.demanded != F_RDLCK))
        return Error(EAGAIN);
    }
    Lease* lease = find(file);
    bool is_settled = !lease || !lease->is_breaking() || lease->demanded == type;
    if (!lease) {
      if (count_ == kMostLeases) return Error(ENOLCK);
      lease = TRY(or_no_memory(new Lease(*this, file)));
      file.add_watcher(*lease);
      leases_.push_back(lease), count_++;
    }
    lease->type = type, lease->pid = pid, lease->fd = fd;
    if (is_settled) lease->demanded = type;
    note_change();
    return {};
  }

  Result<> release(File& file) {
    Holding locked(lock_);
    Lease* lease = find(file);
    if (!lease) return Error(EAGAIN);
    end(*lease);
    return {};
  }

  // The caller has a reference to the inode.
  Result<> make_way(int flags) {
    bool writing = flags & O_ACCMODE;
    for (;;) {
      u64 changes_before = changes_.load();
      std::optional<Nanoseconds> deadline = demand(writing);
      if (!deadline) return {};
      if (flags & O_NONBLOCK) return Error(EWOULDBLOCK);
      Result<> waited = changed_.wait([&] { return changes_.load() != changes_before; }, *deadline);
      if (!waited && waited.error() != ETIMEDOUT) return waited;
    }
  }

  std::optional<LeaseStatus> describe(auto is_wanted) {
    Holding locked(lock_);
    end_overdue();
    for (Lease& lease : leases_) {
      if (is_wanted(lease))
        return LeaseStatus{&lease.file, lease.pid, lease.demanded, lease.is_breaking()};
    }
    return std::nullopt;
  }

 private:
  // Asks each lease that is in the way to give way. Returns how long to wait, if there is one.
  std::optional<Nanoseconds> demand(bool writing) {
    Holding locked(lock_);
    end_overdue();
    opens_++, opens_for_writing_ += writing;
    std::optional<Nanoseconds> earliest;
    for (Lease& lease : leases_) {
      if (!lease.excludes(writing)) continue;
      int demanded = writing ? F_UNLCK : F_RDLCK;
      if (lease.demanded != demanded && lease.demanded != F_UNLCK) {
        i64 seconds = lease_break_seconds.get();
        lease.demanded = demanded;
        lease.deadline = seconds ? monotonic_now() + seconds * kSecond : kForever;
        send_io_signal(lease.file, POLL_MSG, lease.fd);
      }
      earliest = std::min(earliest.value_or(kForever), lease.deadline);
    }
    return earliest;
  }

  // The rest need the lock.
  Lease* find(const File& file) const {
    for (Lease& lease : leases_) {
      if (&lease.file == &file) return &lease;
    }
    return nullptr;
  }

  void end_overdue() {
    for (Lease& lease : leases_) {
      if (!lease.is_breaking() || monotonic_now() < lease.deadline) continue;
      lease.type = lease.demanded;
      lease.type == F_UNLCK ? end(lease) : note_change();
    }
  }

  void end(Lease& lease) {
    leases_.remove(&lease), count_--;
    lease.file.remove_watcher(lease);
    forget_signal_owner(lease.file);
    lease.retire();
    note_change();
  }

  void note_change() {
    changes_.store(changes_.load(relaxed) + 1, relaxed);
    changed_.wake_all();
  }

  SpinLock lock_;
  List<Lease, &Lease::link> leases_;
  unsigned count_ = 0;
  u64 opens_ = 0, opens_for_writing_ = 0;
  std::atomic<u64> changes_ = 0;
  WaitQueue changed_;
};

void Lease::file_closed(File& closed) { static_cast<void>(list.release(closed)); }

const Hook break_leases(lease_break_hooks, [](Inode& inode, int flags) {
  return find_annex<LeaseList>(inode)->make_way(flags);
});

// Lets the opens finish that other cores are in the middle of.
void await_opens() {
  if (epoch::quorum_size() > 1) await_grace_period();
}

// Whether only its one name and this open file refer to the inode.
bool is_sole_user(File& file) {
  Inode& inode = *file.inode();
  Dentry& name = *file.path()->dentry;
  return &name == &inode.dentry && inode.observe_count() == 1 + !name.is_unlinked();
}

bool is_in_use(File& file, int type) {
  if (is_sole_user(file)) return false;
  await_opens();
  if (type == F_RDLCK && file.inode()->as_regular()->is_mapped_for_writing()) return true;
  return any_open_file_that([&](File& other) {
    return other.inode() == file.inode() && &other != &file &&
           (type == F_WRLCK || other.writable());
  });
}

}  // namespace

Result<> set_lease(Task& task, File& file, int fd, int type) {
  Inode* inode = file.inode();
  const Credentials& who = task.credentials();
  if (inode && who.user.fs != inode->user() && !who.can(CAP_LEASE)) return Error(EACCES);
  // A server's other clients would not break the lease.
  if (!inode || !inode->as_regular() || inode->superblock().traits.is_remote) return Error(EINVAL);
  if (type == F_UNLCK) {
    LeaseList* list = find_annex<LeaseList>(*inode);
    return list ? list->release(file) : Error(EAGAIN);
  }
  if ((type != F_RDLCK && type != F_WRLCK) || !leases_are_enabled.get()) return Error(EINVAL);
  if (type == F_RDLCK && file.writable()) return Error(EAGAIN);

  Ref<File> held = TRY(file.hold());
  LeaseList& list = *TRY(make_annex<LeaseList>(*inode));
  file.expose_last_close();
  if (!inode->has_mark(Inode::kLeased)) inode->add_marks(Inode::kLeased), await_opens();
  u64 opens = list.count_opens(type);
  if (is_in_use(file, type)) return Error(EAGAIN);
  become_signal_owner_if_none(task, file);
  return list.grant(file, type, task.process().pid(), fd, opens);
}

int lease_of(File& file) {
  LeaseList* list = file.inode() ? find_annex<LeaseList>(*file.inode()) : nullptr;
  auto own =
      list ? list->describe([&](Lease& lease) { return &lease.file == &file; }) : std::nullopt;
  return own ? own->type : F_UNLCK;
}

std::optional<LeaseStatus> nth_lease(const Inode& inode, size_t skipped) {
  LeaseList* list = find_annex<LeaseList>(inode);
  return list ? list->describe([&](Lease&) { return skipped-- == 0; }) : std::nullopt;
}
