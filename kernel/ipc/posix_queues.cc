// POSIX message queues. Each is an inode in a directory that is mounted nowhere, which gives it its
// name, its permissions and its lifetime.
#include <linux/mqueue.h>

#include "fs/mount.hh"
#include "fs/naming.hh"
#include "kernel/ipc/blocking.hh"
#include "kernel/proc/lacking.hh"
#include "kernel/proc/syscall.hh"
#include "kernel/signal/routing.hh"
#include "kernel/time/clock_id.hh"

namespace {

struct Letter : SlabAllocated<Letter> {
  unsigned priority;
  HeapArray<u8> text;
  ListLink<Letter> link;
};

struct Capacity {
  long count, size;
};
// As on Linux, the default is also the most that an ordinary user may ask for.
constexpr Capacity kUsualCapacity = {10, 8192}, kLargestCapacity = {65536, kMaxAllocation};

// Who has asked to hear that an empty queue has received a message.
struct Subscriber {
  Ref<Process> process;
  const File* file = nullptr;
  int signal = 0;
  sigval_t value{};
};

class PosixQueue final : public Inode, public SlabAllocated<PosixQueue> {
 public:
  PosixQueue(const Birth& birth, Capacity capacity) : Inode(birth), capacity(capacity) {}
  Result<Ref<File>> open(int flags) override;

  long length() const { return length_.load(); }
  // Takes the letter over, unless the queue is full.
  bool try_add(Letter* letter);
  // The oldest of the highest priority, or null.
  Letter* try_take();

  Result<> subscribe(Subscriber subscriber);
  void unsubscribe(auto matches) {
    auto state = state_.lock();
    if (matches(state->subscriber)) state->subscriber = {};
  }

  const Capacity capacity;
  WaitQueue filled, drained;
  std::atomic<int> waiting_receivers = 0;

 private:
  ~PosixQueue() override {
    while (Letter* letter = state_.lock()->letters.pop_front()) delete letter;
  }

  struct State {
    List<Letter, &Letter::link> letters;
    Subscriber subscriber;
  };
  Guarded<State> state_;
  std::atomic<long> length_ = 0;
};

bool PosixQueue::try_add(Letter* letter) {
  Subscriber told;
  {
    auto state = state_.lock();
    if (length() == capacity.count) return false;
    state->letters.push_back(letter);
    if (length_++ == 0 && waiting_receivers == 0) std::swap(told, state->subscriber);
  }
  filled.wake_all(kInputReady);
  if (told.signal) {
    siginfo_t info = signal_from(current_task(), told.signal, SI_MESGQ);
    info.si_value = told.value;
    static_cast<void>(post_signal(*told.process, info));
  }
  return true;
}

Letter* PosixQueue::try_take() {
  Letter* best = nullptr;
  {
    auto state = state_.lock();
    for (Letter& letter : state->letters) {
      if (!best || letter.priority > best->priority) best = &letter;
    }
    if (!best) return nullptr;
    state->letters.remove(best);
    length_--;
  }
  drained.wake_all(kOutputReady);
  return best;
}

Result<> PosixQueue::subscribe(Subscriber subscriber) {
  auto state = state_.lock();
  if (state->subscriber.process && !state->subscriber.process->is_zombie()) return Error(EBUSY);
  state->subscriber = std::move(subscriber);
  return {};
}

FileSystem queue_names = {"mqueue", 0x19800202, device_number(0, 4)};  // Linux has no header for it

class QueueFile final : public File, public SlabAllocated<QueueFile> {
 public:
  explicit QueueFile(int flags) : File(flags, LastClose::kObserved) {}

  static Result<Ref<QueueFile>> at(Task& task, int fd) {
    Ref<File> file = TRY(TRY(task.fds().get(fd))->hold());
    Inode* inode = file->inode();
    if (!inode || &inode->file_system() != &queue_names) return Error(EBADF);
    return Ref<QueueFile>::adopt(static_cast<QueueFile*>(file.leak()));
  }
  PosixQueue& queue() const { return static_cast<PosixQueue&>(*inode()); }

  u32 poll(Poller* poller) override {
    watch_both_ways(poller, queue().filled, queue().drained);
    long length = queue().length();
    return (length > 0 ? kInputReady : 0) | (length < queue().capacity.count ? kOutputReady : 0);
  }

  Result<> keep_trying(WaitQueue& changes, auto attempt, Deadline deadline) {
    if (attempt()) return {};
    return nonblocking() ? Error(EAGAIN) : changes.wait(attempt, deadline.monotonic());
  }

 private:
  void closed() override {
    queue().unsubscribe([this](const Subscriber& it) { return it.file == this; });
  }
};

Result<Ref<File>> PosixQueue::open(int flags) { return make_ref<QueueFile>(flags); }

Result<StoredDirectory*> directory() {
  static constinit std::atomic<StoredDirectory*> root = nullptr;
  if (StoredDirectory* existing = root.load(acquire)) return existing;
  Ref<StoredDirectory> made = TRY(create_stored_root(queue_names, S_ISVTX | 0777));
  StoredDirectory* existing = nullptr;
  return root.compare_exchange_strong(existing, made.get()) ? made.leak() : existing;
}

Result<Leaf> load_name(UserString string, std::span<char> buffer) {
  std::string_view text = TRY(string.read_string(buffer));
  if (text.empty()) return Error(ENOENT);
  Leaf leaf = {TRY(directory()), Name(text)};
  if (!leaf.is_plain() || text.contains('/')) return Error(EACCES);
  return leaf;
}

Result<Capacity> load_capacity(Task& task, UserIn<mq_attr> given) {
  Capacity wanted = kUsualCapacity;
  if (given) {
    mq_attr attributes = TRY(given.load());
    wanted = {attributes.mq_maxmsg, attributes.mq_msgsize};
  }
  Capacity most = task.credentials().privileged() ? kLargestCapacity : kUsualCapacity;
  if (wanted.count <= 0 || wanted.size <= 0 || wanted.count > most.count ||
      wanted.size > most.size) {
    return Error(EINVAL);
  }
  u64 bytes = wanted.count * (wanted.size + sizeof(Letter));
  if (bytes > task.process().limit(RLIMIT_MSGQUEUE)) return Error(EMFILE);
  return wanted;
}

Result<Ref<Inode>> find_or_create(Task& task, const Leaf& leaf, int flags, u32 mode,
                                  UserIn<mq_attr> attributes) {
  const Credentials& who = task.credentials();
  for (;;) {
    if (Result<Borrowed<Inode>> found = leaf.directory->lookup(leaf.name)) {
      if (flags & O_CREAT && flags & O_EXCL) return Error(EEXIST);
      int access = flags & O_ACCMODE;
      if (access == O_ACCMODE) return Error(EINVAL);
      TRY((*found)->permit(who, access_for(access)));
      return Ref<Inode>(**found);
    }
    if (!(flags & O_CREAT)) return Error(ENOENT);
    StoredDirectory& home = *TRY(directory_to_add_to(who, leaf));
    Birth birth = birth_in(home, who, S_IFREG | (mode & 0777 & ~task.fs().umask()));
    Ref<Inode> queue = TRY(make_ref<PosixQueue>(birth, TRY(load_capacity(task, attributes))));
    Result<> added = home.add(leaf.name, queue);
    if (added) return queue;
    if (added.error() != EEXIST) return Error(added.error());
  }
}

Result<Deadline> load_deadline(UserIn<timespec> timeout) {
  return timeout ? Deadline{TRY(to_nanoseconds(TRY(timeout.load()))), true} : Deadline{};
}

}  // namespace

REPEATABLE_SYSCALL(mq_open, UserString name, int flags, u32 mode, UserIn<mq_attr> attributes) {
  std::array<char, NAME_MAX + 1> buffer;
  Leaf leaf = TRY(load_name(name, buffer));
  FdReservation slot = TRY(task.fds().reserve(O_CLOEXEC));
  Ref<Inode> queue = TRY(find_or_create(task, leaf, flags, mode, attributes));
  Ref<File> file = TRY(queue->open(flags & (O_ACCMODE | O_NONBLOCK)));
  file->set_location({queue.get(), leaf.directory, leaf.name.hash()});
  return slot.install(std::move(file));
}

SYSCALL(mq_unlink, UserString name) {
  std::array<char, NAME_MAX + 1> buffer;
  return zero_or_error(remove_file(task.credentials(), TRY(load_name(name, buffer))));
}

REPEATABLE_SYSCALL(mq_timedsend, int fd, UserIn<u8> text, size_t size, unsigned priority,
                   UserIn<timespec> timeout) {
  Deadline deadline = TRY(load_deadline(timeout));
  if (priority >= MQ_PRIO_MAX) return Error(EINVAL);
  Ref<QueueFile> file = TRY(QueueFile::at(task, fd));
  if (!file->writable()) return Error(EBADF);
  PosixQueue& queue = file->queue();
  if (size > static_cast<size_t>(queue.capacity.size)) return Error(EMSGSIZE);

  HeapArray<u8> bytes;
  if (size > 0) bytes = TRY(HeapArray<u8>::create(size));
  TRY(text.read(bytes.data(), size));
  Letter* letter = TRY(or_no_memory(new Letter{{}, priority, std::move(bytes), {}}));
  Result<> sent = file->keep_trying(queue.drained, [&] { return queue.try_add(letter); }, deadline);
  if (!sent) delete letter;
  return zero_or_error(sent);
}

SYSCALL(mq_timedreceive, int fd, UserOut<u8> text, size_t size, UserOut<unsigned> priority,
        UserIn<timespec> timeout) {
  Deadline deadline = TRY(load_deadline(timeout));
  Ref<QueueFile> file = TRY(QueueFile::at(task, fd));
  if (!file->readable()) return Error(EBADF);
  PosixQueue& queue = file->queue();
  if (size < static_cast<size_t>(queue.capacity.size)) return Error(EMSGSIZE);

  Letter* letter = nullptr;
  queue.waiting_receivers++;
  AtExit finish([&] { queue.waiting_receivers--, delete letter; });
  TRY(file->keep_trying(queue.filled, [&] { return (letter = queue.try_take()); }, deadline));
  TRY(priority.store_unless_null(letter->priority));
  TRY(text.write(letter->text.data(), letter->text.size()));
  return letter->text.size();
}

SYSCALL(mq_notify, int fd, UserIn<sigevent> given) {
  Ref<QueueFile> file = TRY(QueueFile::at(task, fd));
  if (!given) {
    file->queue().unsubscribe([&](Subscriber& it) { return it.process.get() == &task.process(); });
    return 0;
  }
  sigevent event = TRY(given.load());
  if (event.sigev_notify == SIGEV_THREAD) {
    return LACKING(EINVAL, "mq_notify", "notice of a message in a new thread");
  }
  if (event.sigev_notify != SIGEV_SIGNAL && event.sigev_notify != SIGEV_NONE) return Error(EINVAL);
  int signal = event.sigev_notify == SIGEV_SIGNAL ? event.sigev_signo : 0;
  if (signal && !is_signal(signal)) return Error(EINVAL);
  return zero_or_error(
      file->queue().subscribe({task.owner, file.get(), signal, event.sigev_value}));
}

SYSCALL(mq_getsetattr, int fd, UserIn<mq_attr> given, UserOut<mq_attr> old) {
  long flags = given ? TRY(given.load()).mq_flags : 0;
  if (flags & ~O_NONBLOCK) return Error(EINVAL);
  Ref<QueueFile> file = TRY(QueueFile::at(task, fd));
  auto [count, size] = file->queue().capacity;
  mq_attr attributes = {file->flags() & O_NONBLOCK, count, size, file->queue().length()};
  if (given) file->change_flags(O_NONBLOCK, flags);
  return zero_or_error(old.store_unless_null(attributes));
}
