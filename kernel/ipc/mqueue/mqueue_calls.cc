// The calls on POSIX message queues. Each is an inode in a directory that is mounted nowhere, which
// gives it its name, its permissions and its lifetime.
#include <linux/mqueue.h>

#include "fs/memfs/superblock.hh"
#include "fs/names/naming.hh"
#include "fs/names/open.hh"
#include "fs/vfs/seekable_file.hh"
#include "kernel/ipc/mqueue/queue.hh"
#include "kernel/ipc/wait/blocking.hh"

#include "kernel/lib/format.hh"
#include "kernel/log/unimplemented.hh"
#include "kernel/namespaces/ipc.hh"
#include "kernel/signal/routing.hh"
#include "kernel/syscall/syscall.hh"

namespace {

class QueueFile final : public SeekableFile, public SlabAllocated<QueueFile> {
 public:
  static constexpr FileType kType = {.transfers = kMayRead};

  QueueFile(PosixQueue& queue, int flags) : SeekableFile(flags), queue_(queue) {
    expose_last_close();
    queue.open_files++;
  }

  static Result<Ref<QueueFile>> at(Task& task, int fd) {
    auto file = Ref<QueueFile>::upgrade(TRY(task.fds().get(fd))->as<QueueFile>());
    if (!file) return Error(EBADF);
    return file;
  }
  PosixQueue& queue() const { return *queue_; }
  std::optional<Deadline> unless_nonblocking(Deadline deadline) const {
    return nonblocking() ? std::nullopt : std::optional(deadline);
  }

  const FileType& file_type() const override { return kType; }
  u32 poll(Poller* poller) override {
    watch_both_ways(poller, queue().filled, queue().drained);
    long length = queue().length();
    return (length > 0 ? kInputReady : 0) | (length < queue().capacity.count ? kOutputReady : 0);
  }
  Result<size_t> read_at(IoBuffer& to, u64 offset) override {
    FixedText<96> status;
    queue().print_status(status);
    std::string_view rest = status.view().substr(std::min(offset, status.view().size()));
    TRY(to.put(rest.data(), std::min(rest.size(), to.remaining())));
    return to.done();
  }
  Result<size_t> read(IoBuffer& to) override {
    Holding locked(position_lock_);
    set_position(position() + TRY(read_at(to, position())));
    return to.done();
  }
  Result<size_t> write_at(IoBuffer& from, u64) override { return write(from); }

 private:
  void descriptor_closed() override {
    queue().cancel_notification(
        [](const Notification& it) { return it.process.get() == &current_task().process(); });
  }
  void closed() override {
    queue().cancel_notification([this](const Notification& it) { return it.file == this; });
    queue().open_files--;
  }

  Ref<PosixQueue> queue_;
};

// The queues of one IPC namespace.
struct Queues final : IpcNamespace::Part, SlabAllocated<Queues> {
  static Result<Ref<Queues>> create() {
    constexpr u32 kMagic = 0x19800202;  // Linux has no header for it
    Ref<Queues> made = TRY(make_ref<Queues>());
    made->mount = TRY(mount_memfs({"mqueue", kMagic}, S_ISVTX | 0777));
    return made;
  }
  void run() override { unref(); }

  Ref<Mount> mount;
};

Result<DirectoryPath> directory() {
  static constinit std::atomic<IpcNamespace::Part*> first = nullptr;
  IpcNamespace* inner = IpcNamespace::of(current_task().credentials());
  Queues* queues = TRY(inner ? inner->part<Queues>(IpcNamespace::kPosixQueues)
                             : IpcNamespace::made_once<Queues>(first));
  return DirectoryPath::of(Path::root_of(*queues->mount));
}

Result<Leaf> load_name(UserString string, std::span<char> buffer) {
  std::string_view text = TRY(string.read_string(buffer));
  if (text.empty()) return Error(ENOENT);
  Leaf leaf = {TRY(directory()), Name(text)};
  if (!leaf.is_plain() || text.contains('/')) return Error(EACCES);
  return leaf;
}

Result<Ref<File>> open_queue(Inode& queue, const Leaf& leaf, int flags) {
  return open_path(PathRef(Path::of(*leaf.mount, queue)), flags & (O_ACCMODE | O_NONBLOCK));
}

// The name comes last, since it cannot be taken back.
Result<Ref<File>> create_queue(Task& task, const Leaf& leaf, int flags, u32 mode,
                               QueueCapacity wanted) {
  const Credentials& who = task.credentials();
  TRY(check_may_add(who, leaf));
  Directory& home = *leaf.directory;
  QueueCapacity most = who.can(CAP_SYS_RESOURCE)
                           ? kLargestCapacity
                           : QueueCapacity{longest_queue.get(), largest_queued_message.get()};
  if (wanted.count <= 0 || wanted.size <= 0 || wanted.count > most.count || wanted.size > most.size)
    return Error(EINVAL);
  InodeAttributes attributes =
      attributes_in(home, who, S_IFREG | (mode & 07777 & ~task.fs().umask()));
  Ref<PosixQueue> queue = TRY(make_ref<PosixQueue>(attributes, wanted));
  Ref<File> file = TRY(open_queue(*queue, leaf, flags));
  TRY(queue->charge(task));
  AtExit refund([&] { queue->refund(); });
  TRY(home.add(leaf.name, Ref<Inode>(*queue)));
  refund.dismiss();
  return file;
}

Result<Ref<File>> open_or_create(Task& task, const Leaf& leaf, int flags, u32 mode,
                                 QueueCapacity wanted) {
  for (;;) {
    if (Result<Borrowed<Dentry>> found = leaf.directory->lookup(leaf.name)) {
      if (flags & O_CREAT && flags & O_EXCL) return Error(EEXIST);
      int access = flags & O_ACCMODE;
      if (access == O_ACCMODE) return Error(EINVAL);
      TRY((*found)->inode().permit(task.credentials(), access_for(access)));
      return open_queue((*found)->inode(), leaf, flags);
    }
    if (!(flags & O_CREAT)) return Error(ENOENT);
    Result<Ref<File>> created = create_queue(task, leaf, flags, mode, wanted);
    if (created.error() != EEXIST) return created;
  }
}

Result<Deadline> load_deadline(UserIn<timespec> timeout) {
  return timeout ? Deadline{TRY(to_nanoseconds(TRY(timeout.load()))), true} : Deadline{};
}

}  // namespace

Result<Ref<File>> PosixQueue::open(int flags) { return make_ref<QueueFile>(*this, flags); }

REPEATABLE_SYSCALL(mq_open, UserString name, int flags, u32 mode, UserIn<mq_attr> attributes) {
  QueueCapacity wanted = {std::min(usual_queue_length.get(), longest_queue.get()),
                          std::min(usual_queued_message.get(), largest_queued_message.get())};
  if (attributes) {
    mq_attr given = TRY(attributes.load());
    wanted = {given.mq_maxmsg, given.mq_msgsize};
  }
  std::array<char, NAME_MAX + 1> buffer;
  Leaf leaf = TRY(load_name(name, buffer));
  FdReservation slot = TRY(task.fds().reserve(O_CLOEXEC));
  return slot.install(TRY(open_or_create(task, leaf, flags, mode, wanted)));
}

REPEATABLE_SYSCALL(mq_unlink, UserString name) {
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
  QueuedMessage* message = TRY(or_no_memory(new QueuedMessage{{}, priority, std::move(bytes), {}}));
  Result<> sent = queue.send(message, file->unless_nonblocking(deadline));
  if (!sent) delete message;
  return zero_or_error(sent);
}

SYSCALL(mq_timedreceive, int fd, UserOut<u8> text, size_t size, UserOut<unsigned> priority,
        UserIn<timespec> timeout) {
  Deadline deadline = TRY(load_deadline(timeout));
  Ref<QueueFile> file = TRY(QueueFile::at(task, fd));
  if (!file->readable()) return Error(EBADF);
  PosixQueue& queue = file->queue();
  if (size < static_cast<size_t>(queue.capacity.size)) return Error(EMSGSIZE);

  return queue.receive(file->unless_nonblocking(deadline), text, priority);
}

SYSCALL(mq_notify, int fd, UserIn<sigevent> given) {
  if (!given) {
    TRY(QueueFile::at(task, fd))->queue().cancel_notification([&](Notification& it) {
      return it.process.get() == &task.process();
    });
    return 0;
  }
  sigevent event = TRY(given.load());
  if (event.sigev_notify == SIGEV_THREAD) {
    return UNIMPLEMENTED(EINVAL, "mq_notify", "notice of a message in a new thread");
  }
  if (event.sigev_notify != SIGEV_SIGNAL && event.sigev_notify != SIGEV_NONE) return Error(EINVAL);
  int signal = event.sigev_notify == SIGEV_SIGNAL ? event.sigev_signo : 0;
  if (signal && !is_signal(signal)) return Error(EINVAL);
  Ref<QueueFile> file = TRY(QueueFile::at(task, fd));
  TRY(file->queue().make_extras());  // for descriptor_closed()
  return zero_or_error(
      file->queue().request_notification({task.owner, file.get(), signal, event.sigev_value}));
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
