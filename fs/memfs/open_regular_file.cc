#include "fs/memfs/open_regular_file.hh"

#include <abel/abi.h>
#include <asm/ioctls.h>
#include <linux/falloc.h>

#include "kernel/signal/signal.hh"

namespace {

// A longer transfer is made in steps, with a safe point after each.
constexpr size_t kLargestStep = 1 << 20;

u64 size_limit() { return current_task().process().limit(RLIMIT_FSIZE); }

[[gnu::noinline]] Error exceed_size_limit() {
  send_signal(current_task(), SIGXFSZ);
  return Error(EFBIG);
}

// A program that an ordinary user has changed loses its privileges.
void note_modification(Inode& inode) {
  inode.note_write();
  if (inode.mode() & (S_ISUID | S_ISGID) && !current_task().credentials().privileged_for_files()) {
    inode.drop_set_id_bits(current_task().credentials());
  }
}

}  // namespace

// Runs step(count) until it fails or moves less than `count`.
Result<size_t> OpenRegularFile::transfer(IoBuffer& buffer, auto step) {
  if (buffer.remaining() <= kLargestStep) [[likely]] {
    int error = step(buffer.remaining()).error();
    if (error != ENOSPC) [[likely]]
      return buffer.done_or(error);
  }
  return transfer_in_steps(buffer, step);
}

[[gnu::noinline, gnu::flatten]] Result<size_t> OpenRegularFile::transfer_in_steps(IoBuffer& buffer,
                                                                                  auto step) {
  Ref<File> held;
  for (bool reclaimed = false;;) {
    size_t count = std::min(buffer.remaining(), kLargestStep);
    size_t goal = buffer.done() + count;
    int error = step(count).error();
    if (buffer.remaining() == 0) return buffer.done();

    // The pages of deleted files take a few epochs to come back.
    bool may_find_room = error == ENOSPC && !std::exchange(reclaimed, true);
    if (buffer.done() < goal && !may_find_room) return buffer.done_or(error);
    if (!held && !(held = Ref<File>::upgrade(this))) return buffer.done_or(EBADF);
    may_find_room ? reclaim_memory() : yield_point();
    if (interrupted(current_task(), Interrupt::kFatalSignal)) return buffer.done_or(EINTR);
  }
}

[[gnu::flatten]] Result<size_t> OpenRegularFile::read_at(IoBuffer& to, u64 offset) {
  note_read();
  return transfer(to, [this, &to, offset](size_t count) {
    return contents().read(to, offset + to.done(), count);
  });
}

[[gnu::flatten]] Result<size_t> OpenRegularFile::read(IoBuffer& to) {
  note_read();
  return transfer(to, [&](size_t count) -> Result<> {
    if (count == 0 || contents().ends_by(position())) return {};
    Holding locked(position_lock_);
    u64 origin = position() - to.done();
    AtExit advance([&] { set_position(origin + to.done()); });
    return contents().read(to, position(), count);
  });
}

// step(count, limit) writes, and may be told to stop short of RLIMIT_FSIZE.
Result<size_t> OpenRegularFile::write_with(IoBuffer& from, auto step) {
  if (from.remaining() == 0) return 0;
  note_modification(contents());
  u64 limit = size_limit();
  Result<size_t> written = transfer(from, [&](size_t count) { return step(count, limit); });
  if (written.error() == EFBIG && limit < RegularFile::kMaxSize) return exceed_size_limit();
  return written;
}

[[gnu::flatten]] Result<size_t> OpenRegularFile::write_at(IoBuffer& from, u64 offset) {
  if (flags() & O_APPEND) return append(from, false);  // as on Linux
  return overwrite_at(from, offset);
}

Result<size_t> OpenRegularFile::overwrite_at(IoBuffer& from, u64 offset) {
  return write_with(from, [&](size_t count, u64 limit) {
    return contents().write(from, offset + from.done(), count, limit);
  });
}

[[gnu::flatten]] Result<size_t> OpenRegularFile::write(IoBuffer& from) {
  if (flags() & O_APPEND) return append(from, true);
  return overwrite(from);
}

Result<size_t> OpenRegularFile::overwrite(IoBuffer& from) {
  return write_with(from, [&](size_t count, u64 limit) {
    Holding locked(position_lock_);
    u64 origin = position() - from.done();
    AtExit advance([&] { set_position(origin + from.done()); });
    return contents().write(from, position(), count, limit);
  });
}

[[gnu::noinline, gnu::flatten]] Result<size_t> OpenRegularFile::append(IoBuffer& from,
                                                                       bool move_position) {
  return write_with(from, [&](size_t count, u64 limit) {
    u64 offset = 0;
    if (!move_position) return contents().append(from, offset, count, limit);
    Holding locked(position_lock_);
    size_t before = from.done();
    Result<> appended = contents().append(from, offset, count, limit);
    if (from.done() > before) set_position(offset + from.done() - before);
    return appended;
  });
}

// A seek that fails because the file is too short finds that out as a read does, without the size.
Result<u64> OpenRegularFile::locate(i64 offset, int whence) {
  RegularFile& file = contents();
  if (whence == SEEK_END) {
    return offset < 0 && file.ends_by(~offset) ? Error(EINVAL) : displace(file.size(), offset);
  }
  if (whence != SEEK_DATA && whence != SEEK_HOLE) return Error(EINVAL);
  if (file.ends_by(offset)) return Error(ENXIO);
  return whence == SEEK_DATA ? file.find_data(offset) : file.find_hole(offset);
}

Result<long> OpenRegularFile::ioctl(u32 request, u64 argument) {
  switch (request) {
    case FIONREAD: TRY(UserOut<int>(argument).store(contents().size() - position())); return 0;
    case ABEL_IOC_SHARE_NLINK: {
      Ref<Inode> held(contents());
      held->counters.share_link_count();
      return 0;
    }
  }
  return Error(ENOTTY);
}

Result<long> OpenRegularFile::fcntl(int command, u64 argument) {
  constexpr u32 kOfContents = F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_WRITE | F_SEAL_FUTURE_WRITE;
  if (command == F_GET_SEALS) return contents().seals();
  auto seals = static_cast<u32>(argument);
  if (command != F_ADD_SEALS || seals & ~(kOfContents | F_SEAL_SEAL | kSealExecute))
    return Error(EINVAL);
  // A file that is to stay executable must stay as it is.
  if (seals & kSealExecute && contents().mode() & 0111) seals |= kOfContents;
  TRY(contents().add_seals(seals));
  return 0;
}

Result<Ref<PageSource>> OpenRegularFile::pages_to_map(Mapping& mapping) {
  if (mapping.shared && contents().seals() & (F_SEAL_WRITE | F_SEAL_FUTURE_WRITE)) {
    if (mapping.protection & PROT_WRITE) return Error(EPERM);
    mapping.max_protection &= ~PROT_WRITE;
  }
  note_read();
  return Ref<PageSource>(contents());
}

Result<> OpenRegularFile::allocate(int mode, u64 offset, u64 end) {
  Ref<RegularFile> file(contents());
  if (end > RegularFile::kMaxSize) return Error(EFBIG);
  if (mode == (FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE)) {
    note_modification(*file);
    return file->punch_hole(offset, end);
  }
  if (mode & ~FALLOC_FL_KEEP_SIZE) return Error(EOPNOTSUPP);
  if (end > file->size()) {
    if (end > size_limit()) return exceed_size_limit();
    if (file->seals() & F_SEAL_GROW) return Error(EPERM);
  }

  Range pages = {offset >> kPageShift, pages_for(end)};
  auto fits = [&] {
    u64 room = memory_usage().free_for_files + file->counters.count(InodeCounters::kContents);
    return pages.size() <= room;
  };
  constexpr u64 kStepPages = kLargestStep / kPageSize;
  if (pages.size() > kStepPages && !fits() && (reclaim_memory(), !fits())) return Error(ENOSPC);
  for (; !pages.empty(); pages.first += kStepPages) {
    TRY(file->allocate(pages & Range{0, pages.first + kStepPages}));
    yield_point();
    if (interrupted(current_task(), Interrupt::kFatalSignal)) return Error(EINTR);
  }
  note_modification(*file);
  return mode & FALLOC_FL_KEEP_SIZE ? Result<>() : file->grow_to(end);
}

[[gnu::noinline]] Result<> resize_file(Inode& inode, u64 size) {
  RegularFile* file = inode.as_regular();
  if (file && size > size_limit() && size > file->size()) return exceed_size_limit();
  TRY(inode.truncate(size));
  note_modification(inode);
  return {};
}
