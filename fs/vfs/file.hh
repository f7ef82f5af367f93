// An open file description: what a descriptor refers to.
//
// System calls borrow a File from the descriptor table. An operation that sleeps first takes a
// reference with hold(). The last close is immediate while the file is eager. A file whose last
// close nobody can observe becomes scalable when it is inherited, or duplicated a second time.
//
//   class Bell final : public File, public SlabAllocated<Bell> {
//    public:
//     explicit Bell(int flags) : File(flags, LastClose::kUnobserved) {}
//     Result<size_t> write(IoBuffer& from) override;
//   };
#pragma once

#include <linux/fcntl.h>
#include <linux/inotify.h>
#include <linux/poll.h>

#include "fs/io/io_buffer.hh"
#include "fs/vfs/path.hh"
#include "kernel/sched/wait_queue.hh"

struct Mapping;
class TextSink;

// The kMay bits that opening with these flags needs.
inline u32 access_for(int flags) {
  return ((flags & O_ACCMODE) == O_WRONLY ? 0 : kMayRead) |
         (flags & (O_ACCMODE | O_TRUNC) ? kMayWrite : 0);
}

// Whoever polls a file: it listens on the queues that the file names.
class Poller {
 public:
  virtual void watch(WaitQueue& queue) = 0;
  // A file may leave out a queue that announces none of these.
  u32 wanted = ~0U;

 protected:
  ~Poller() = default;
};

// Hears of a file's last close. It may be told just after it has asked to stop, so it must be
// freed by retiring.
class CloseWatcher {
 public:
  // Runs with no lock of the file's held, and must not sleep.
  virtual void file_closed(File& file) = 0;
  // The epoll on whose behalf it watches, if any.
  virtual File* watching_file() { return nullptr; }

 protected:
  ~CloseWatcher() = default;

 private:
  friend class File;
  ListLink<CloseWatcher> watcher_link_;
  bool watching_ = false;
};

// What all the files of a class have in common. Its address identifies the class: see File::as().
struct FileType {
  u32 format = 0;  // S_IFREG, S_IFDIR, S_IFIFO, S_IFSOCK, or S_IFCHR for a terminal
  u32 transfers = kMayRead | kMayWrite;  // whether read and write apply to it at all
  bool has_fixed_attributes = false;     // chmod and its kin fail
  bool sends_io_signals = false;         // though it is no pipe, socket or terminal
};
inline constexpr FileType kPlainFile;

// What each kind of file does, and what every call reads. It fills the file's first cache line,
// away from the reference count.
class FileOperations {
 public:
  // Both return the bytes moved: see IoBuffer::done_or(). The access mode has been checked.
  virtual Result<size_t> read(IoBuffer& /*to*/) { return Error(EINVAL); }
  virtual Result<size_t> write(IoBuffer& /*from*/) { return Error(EINVAL); }
  virtual Result<size_t> read_at(IoBuffer& /*to*/, u64 /*offset*/) { return Error(ESPIPE); }
  virtual Result<size_t> write_at(IoBuffer& /*from*/, u64 /*offset*/) { return Error(ESPIPE); }
  virtual Result<u64> seek(i64 /*offset*/, int /*whence*/) { return Error(ESPIPE); }

  // For RWF_APPEND and RWF_NOAPPEND, which take the place of O_APPEND. With no offset, it uses and
  // moves the position.
  virtual Result<size_t> write_appending(IoBuffer& from, std::optional<u64> offset,
                                         bool /*append*/) {
    return offset ? write_at(from, *offset) : write(from);
  }
  // As fallocate, for a file that is open for writing. It may sleep.
  virtual Result<> allocate(int /*mode*/, u64 /*offset*/, u64 /*end*/) { return Error(ENODEV); }
  // As fsync, for a disk. It may sleep.
  virtual Result<> flush_device() { return Error(EINVAL); }

  // The POLL bits that hold now. If there is a poller, first shows it the queues to watch.
  virtual u32 poll(Poller* /*poller*/) { return POLLIN | POLLRDNORM | POLLOUT | POLLWRNORM; }
  // Each gets the requests that not all files share.
  virtual Result<long> ioctl(u32 /*request*/, u64 /*argument*/) { return Error(ENOTTY); }
  virtual Result<long> fcntl(int /*command*/, u64 /*argument*/) { return Error(EINVAL); }
  // What mmap maps: null for fresh zeros.
  virtual Result<Ref<PageSource>> pages_to_map(Mapping& /*mapping*/) { return Error(ENODEV); }

  // A file with no inode says what it is: "pipe" and a number, or "anon_inode:[eventfd]" and zero.
  struct Identity {
    const char* name = "anon_inode:[file]";
    u32 mode = S_IRUSR | S_IWUSR;
    u64 number = 0;  // from allocate_inode_number()
    u32 user = 0, group = 0;
  };
  virtual Identity identity() const { return {}; }
  // The lines of /proc/PID/fdinfo that only this kind of file has.
  virtual void print_details(TextSink& /*text*/) {}
  // The caller has closed a descriptor. It is told only if the file's inode has extras.
  virtual void descriptor_closed() {}
  // Opens a file with no inode again, through /proc/PID/fd.
  virtual Result<Ref<File>> reopen(int /*flags*/) { return Error(ENXIO); }

  virtual const FileType& file_type() const { return kPlainFile; }

  // The access mode and the status flags, as F_GETFL gives them.
  int flags() const { return flags_.load(relaxed); }
  bool readable() const { return access_ & kMayRead; }
  bool writable() const { return access_ & kMayWrite; }
  bool nonblocking() const { return flags() & O_NONBLOCK; }
  bool may_wait(const IoBuffer& buffer) const { return !nonblocking() && !buffer.dont_wait; }
  void change_flags(int mask, int values);

  // Null for a pipe, a socket and the like.
  Inode* inode() const { return inode_; }

 protected:
  explicit FileOperations(int flags);
  ~FileOperations() = default;

 private:
  friend class File;
  std::atomic<int> flags_;
  const u32 access_;
  // The path, which is counted until the last close.
  Inode* inode_ = nullptr;
  Mount* mount_ = nullptr;
  union {
    Dentry* dentry_ = nullptr;
    Inode* anonymous_inode_;  // if there is no inode_
  };
  [[maybe_unused]] u8 rest_of_line_[24];
};

class File : public FileOperations, public Refcounted {
 public:
  // A reference, for an operation that may sleep. EBADF if the file has just been closed.
  Result<Ref<File>> hold() {
    if (!try_ref()) return Error(EBADF);
    return Ref<File>::adopt(this);
  }
  // A reference for another process's table. Null if the file has just been closed.
  Ref<File> inherit();
  // One for another descriptor in the caller's. EBADF if the file has just been closed.
  Result<Ref<File>> duplicate();
  // Whether it has to stay eager, and yet keeps being inherited: see FileShare.
  bool is_often_inherited() const {
    return last_close_.load(relaxed) == LastClose::kObserved &&
           copies_.load(relaxed) == kManyCopies;
  }

  // T is a class with a FileType of its own, T::kType. Null if the file is of another.
  template <class T>
  T* as() {
    return &file_type() == &T::kType ? static_cast<T*>(this) : nullptr;
  }

  // Makes the last close immediate from now on. The caller has a reference. It may sleep.
  void expose_last_close();
  bool is_last_close_exposed() const {
    return last_close_.load(relaxed) == LastClose::kObserved && !scalable();
  }
  // The last close is exposed. False if it has happened, which it can if the file is borrowed.
  bool add_watcher(CloseWatcher& watcher);
  // False if the watcher has been told, or is about to be. The file may be borrowed.
  bool remove_watcher(CloseWatcher& watcher);
  bool is_watched() const { return !watchers_.empty(); }
  // Calls visit(File&) under a lock of this file's.
  void for_each_watching_file(auto visit) {
    Holding locked(lock_);
    for (CloseWatcher& watcher : watchers_) {
      if (File* file = watcher.watching_file()) visit(*file);
    }
  }

  // The inode that has its locks and attributes. If inode() is null, so is this until the first
  // call of make_inode(): see anonymous_inode.hh.
  Inode* any_inode() {
    if (inode_) return inode_;
    return anonymous_inodes_exist_.load(relaxed) ? find_anonymous_inode() : nullptr;
  }
  Result<Inode*> make_inode();

  void describe(Status& status, u32 fields);
  // Before the file is published. If it is to write, the caller has just checked the mount.
  void set_path(PathRef path);
  // A file with no inode gets a proxy, which is good only while the file is borrowed.
  Result<Path> path() {
    if (inode_) return Path{mount_, dentry_, inode_};
    return proxy_path();
  }
  // For a file that has an inode and is being read.
  void note_access() const;
  // For a file that has an inode: they tell whoever watches it, afterwards. See notices.hh.
  void announce(u32 events) const {
    if (inode_->has_mark(Inode::kAnnounced)) announce_slowly(events);
  }
  Result<size_t> announce(u32 events, Result<size_t> moved) const {
    return inode_->has_mark(Inode::kAnnounced) ? announce_transfer(events, moved) : moved;
  }
  // The last step of opening with these flags: it heeds the inode's flags, leases and watches. It
  // may sleep, for a lease.
  Result<> finish_opening(int flags) {
    constexpr u8 kConcerned = Inode::kAnnounced | Inode::kRestricted | Inode::kLeased;
    return inode_->has_mark(kConcerned) ? finish_opening_slowly(flags) : Result<>();
  }
  // For a new file, which is opened before it has its name.
  void announce_opening() {
    if (inode_->has_mark(Inode::kAnnounced)) announce_opening_slowly();
  }

  // Checks the open mode and the mount against the mapping's `protection` and `shared`, and fills
  // in its source, path and `max_protection`. The reference keeps the source alive until it is
  // mapped; it is null, like the source, for a private mapping of /dev/zero.
  Result<Ref<PageSource>> prepare_mapping(Mapping& mapping);

  struct alignas(u64) SignalOwner {
    int id;        // a process or a thread, or minus a process group
    u32 named_by;  // the user who called F_SETOWN, and so sends the signals
  };
  std::atomic<SignalOwner> signal_owner{};
  std::atomic<bool> sends_io_signals = false;
  std::atomic<u8> signal_owner_type = F_OWNER_TID;
  std::atomic<u8> io_signal = 0;       // zero for SIGIO without details
  std::atomic<int> io_signal_fd = -1;  // through which O_ASYNC was set

 protected:
  // Whether a program can tell when the last descriptor goes, as it can for a pipe.
  enum class LastClose : u8 { kObserved, kUnobserved };
  // `flags` are as for open. Those that only steer the opening are dropped.
  File(int flags, LastClose last_close)
      : FileOperations(flags), Refcounted(Mode::kEager), last_close_(last_close) {}

  // The last reference has gone, though borrowers may remain. It must not sleep.
  virtual void closed() {}
  // Whoever has the slot counts a reference to the inode in it.
  virtual Inode*& anonymous_inode_slot();

 private:
  void expire() final;
  Ref<File> copy_while_eager(u8 copies_before_scalable);
  void tell_watchers();
  void announce_slowly(u32 events) const;
  Result<size_t> announce_transfer(u32 events, Result<size_t> moved) const;
  Result<> finish_opening_slowly(int flags);
  void announce_opening_slowly();
  Inode* find_anonymous_inode();
  void leave_anonymous_inode();
  Result<Path> proxy_path();
  bool writes_to_mount() const { return writable() && !inode_->is_special(); }
  void describe_without_inode(Status& status, u32 fields);

  static inline std::atomic<bool> anonymous_inodes_exist_ = false;

  static constexpr u8 kManyCopies = 4;

  std::atomic<LastClose> last_close_;
  std::atomic<u8> copies_ = 0;  // roughly, and up to kManyCopies
  SpinLock lock_;               // for the watchers, and for changes of mode
  List<CloseWatcher, &CloseWatcher::watcher_link_> watchers_;
};
