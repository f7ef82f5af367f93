#include "fs/memfs/open_file.hh"

#include <abel/abi.h>
#include <asm/ioctls.h>
#include <linux/falloc.h>
#include <linux/resource.h>
#include "fs/memfs/superblock.hh"
#include "kernel/cred/caller.hh"
#include "vm/space/page_state.hh"

namespace {

// A longer transfer is made in steps, with a safe point after each.
constexpr size_t kLargestStep = 1 << 20;

u64 size_limit() { return current_caller().limit(RLIMIT_FSIZE); }

}  // namespace

// Runs step(count) until it fails for good, or moves less than `count`.
Result<size_t> OpenMemfsFile::transfer(IoBuffer& buffer, auto step) {
  int error = 0;
  if (buffer.remaining() <= kLargestStep) [[likely]] {
    error = step(buffer.remaining()).error();
    if (!error) [[likely]]
      return buffer.done();
  }
  return transfer_in_steps(buffer, step, error);
}

// `error` is that of a step that has been tried already.
[[gnu::noinline, gnu::flatten]] Result<size_t> OpenMemfsFile::transfer_in_steps(IoBuffer& buffer,
                                                                                auto step,
                                                                                int error) {
  if (buffer.is_borrowed) return buffer.done_or(error);
  Ref<File> held = Ref<File>::upgrade(this);
  if (!held) return buffer.done_or(EBADF);
  for (bool has_reclaimed = false;;) {
    if (error == EBUSY) {
      contents().await_removal();
    } else if (error == ENOSPC && !std::exchange(has_reclaimed, true)) {
      reclaim_memory();  // the pages of deleted files take a few epochs to come back
    } else if (error == ERESTARTWAIT && buffer.dont_wait) {
      return buffer.done_or(EAGAIN);
    } else if ((error == ERESTARTWAIT || error == EFAULT) && is_blocked()) {
      if (Result<> loaded = await_blocker(); !loaded)
        return buffer.done_or(error == EFAULT ? EFAULT : loaded.error());
    } else if (error) {
      return buffer.done_or(error);
    }

    size_t count = std::min(buffer.remaining(), kLargestStep), goal = buffer.done() + count;
    error = step(count).error();
    if (!error && (buffer.remaining() == 0 || buffer.done() < goal)) return buffer.done();
    if (!error) yield_point();
    if (interrupted(current_thread(), Interrupt::kFatalSignal)) return buffer.done_or(EINTR);
  }
}

[[gnu::flatten]] Result<size_t> OpenMemfsFile::read_at(IoBuffer& to, u64 offset) {
  note_access();
  auto step = [this, &to, offset](size_t count) {
    return contents().read(to, offset + to.done(), count);
  };
  return announce(IN_ACCESS, transfer(to, step));
}

[[gnu::flatten]] Result<size_t> OpenMemfsFile::read(IoBuffer& to) {
  note_access();
  auto step = [&](size_t count) -> Result<> {
    if (count == 0 || contents().ends_by(position())) return {};
    Holding locked(position_lock_);
    u64 origin = position() - to.done();
    AtExit advance([&] { set_position(origin + to.done()); });
    return contents().read(to, position(), count);
  };
  return announce(IN_ACCESS, transfer(to, step));
}

// step(count, limit) writes, and may be told to stop short of RLIMIT_FSIZE.
Result<size_t> OpenMemfsFile::write_with(IoBuffer& from, auto step) {
  if (from.remaining() == 0) return 0;
  note_modification(contents());
  u64 limit = size_limit();
  Result<size_t> written = transfer(from, [&](size_t count) { return step(count, limit); });
  if (written.error() == EFBIG && limit < MemfsFile::kMaxSize) return exceed_size_limit();
  return announce(IN_MODIFY, written);
}

[[gnu::flatten]] Result<size_t> OpenMemfsFile::write_at(IoBuffer& from, u64 offset) {
  if (flags() & O_APPEND) return append(from, false);  // as on Linux
  return overwrite_at(from, offset);
}

Result<size_t> OpenMemfsFile::overwrite_at(IoBuffer& from, u64 offset) {
  return write_with(from, [&](size_t count, u64 limit) {
    return contents().write(from, offset + from.done(), count, limit);
  });
}

[[gnu::flatten]] Result<size_t> OpenMemfsFile::write(IoBuffer& from) {
  if (flags() & O_APPEND) return append(from, true);
  return overwrite(from);
}

Result<size_t> OpenMemfsFile::overwrite(IoBuffer& from) {
  return write_with(from, [&](size_t count, u64 limit) {
    Holding locked(position_lock_);
    u64 origin = position() - from.done();
    AtExit advance([&] { set_position(origin + from.done()); });
    return contents().write(from, position(), count, limit);
  });
}

[[gnu::noinline, gnu::flatten]] Result<size_t> OpenMemfsFile::append(IoBuffer& from,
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

Result<size_t> OpenMemfsFile::write_appending(IoBuffer& from, std::optional<u64> offset,
                                              bool appends) {
  if (appends) return append(from, !offset);
  return offset ? overwrite_at(from, *offset) : overwrite(from);
}

// A search for data or for a hole has safe points.
[[gnu::flatten]] Result<u64> OpenMemfsFile::seek(i64 offset, int whence) {
  Ref<File> held = whence > SEEK_END ? TRY(hold()) : nullptr;
  return SeekableFile::seek(offset, whence);
}

// A seek that fails because the file is too short finds that out as a read does, without the size.
Result<u64> OpenMemfsFile::locate(i64 offset, int whence) {
  MemfsFile& file = contents();
  if (whence == SEEK_END) {
    return offset < 0 && file.ends_by(~offset) ? Error(EINVAL) : displace(file.size(), offset);
  }
  if (whence != SEEK_DATA && whence != SEEK_HOLE) return Error(EINVAL);
  if (file.ends_by(offset)) return Error(ENXIO);
  return file.find(whence == SEEK_DATA ? MemfsFile::Sought::kData : MemfsFile::Sought::kHole,
                   offset);
}

Result<long> OpenMemfsFile::ioctl(u32 request, u64 argument) {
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

Result<long> OpenMemfsFile::fcntl(int command, u64 argument) {
  constexpr u32 kOfContents = F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_WRITE | F_SEAL_FUTURE_WRITE;
  if (command == F_GET_SEALS) return contents().seals();
  auto seals = static_cast<u32>(argument);
  if (command != F_ADD_SEALS || seals & ~(kOfContents | F_SEAL_SEAL | kSealExecute))
    return Error(EINVAL);
  // A file that is to stay executable must stay as it is.
  if (seals & kSealExecute && contents().mode() & 0111) seals |= kOfContents;
  TRY(Ref<MemfsFile>(contents())->add_seals(seals));
  return 0;
}

Result<Ref<PageSource>> OpenMemfsFile::pages_to_map(Mapping& mapping) {
  if (mapping.shared && contents().seals() & (F_SEAL_WRITE | F_SEAL_FUTURE_WRITE)) {
    if (mapping.protection & PROT_WRITE) return Error(EPERM);
    mapping.max_protection &= ~PROT_WRITE;
  }
  note_access();
  return Ref<PageSource>(contents());
}

Result<> OpenMemfsFile::allocate(int mode, u64 offset, u64 end) {
  Ref<File> held = TRY(hold());
  MemfsFile* file = &contents();
  if (end > MemfsFile::kMaxSize) return Error(EFBIG);
  if (mode == (FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE)) {
    TRY(file->punch_hole(offset, end));
    return note_modification(*file), Result<>();
  }
  if (mode & ~FALLOC_FL_KEEP_SIZE) return Error(EOPNOTSUPP);
  if (end > file->size()) {
    if (end > size_limit()) return exceed_size_limit();
    if (file->seals() & F_SEAL_GROW) return Error(EPERM);
  }

  Range pages = {offset >> kPageShift, pages_for(end)};
  MemfsSuperblock& superblock = memfs_of(*file);
  constexpr u64 kStepPages = kLargestStep / kPageSize;
  // A request that cannot be met is refused whole, unless it is too small to be worth a look.
  if (pages.size() > kStepPages || superblock.limits_pages()) {
    u64 holes = file->count_holes(pages);
    if (holes > superblock.free_pages()) reclaim_memory();
    if (holes > superblock.free_pages()) return Error(ENOSPC);
  }
  for (; !pages.empty(); pages.first += kStepPages) {
    TRY(file->allocate(pages & Range{0, pages.first + kStepPages}));
    yield_point();
    if (interrupted(current_thread(), Interrupt::kFatalSignal)) return Error(EINTR);
  }
  note_modification(*file);
  return mode & FALLOC_FL_KEEP_SIZE ? Result<>() : file->grow_to(end);
}
