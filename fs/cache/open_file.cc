#include "fs/cache/open_file.hh"

#include <asm/ioctls.h>
#include <linux/resource.h>

#include "kernel/cred/caller.hh"

// Runs step() until it fails for good or moves nothing, with a safe point after each. The file is
// counted only if it takes a second step.
Result<size_t> OpenCachedFile::transfer(IoBuffer& buffer, auto step) {
  Ref<File> held;
  for (bool has_reclaimed = false; buffer.remaining() > 0;) {
    size_t before = buffer.done();
    int error = step().error();
    if (!error && (buffer.done() == before || buffer.remaining() == 0)) break;
    if (!held && !(held = Ref<File>::upgrade(this))) return buffer.done_or(EBADF);
    if (buffer.done() > before) has_reclaimed = false;

    if (error == ERESTARTWAIT && buffer.dont_wait) return buffer.done_or(EAGAIN);
    if ((error == ERESTARTWAIT || error == EFAULT) && is_blocked()) {
      if (Result<> loaded = await_blocker(); !loaded)
        return buffer.done_or(error == EFAULT ? EFAULT : loaded.error());
    } else if (error == ENOMEM && !std::exchange(has_reclaimed, true)) {
      reclaim_memory();
    } else if (error) {
      return buffer.done_or(error);
    }
    yield_point();
    if (interrupted(current_thread(), Interrupt::kFatalSignal)) return buffer.done_or(EINTR);
  }
  return buffer.done();
}

namespace {

Result<> read_step(CachedFile& file, IoBuffer& to, u64 offset) {
  constexpr size_t kLongest = 1 << 20;
  return file.CachedFile::read(to, offset, std::min(to.remaining(), kLongest));
}

}  // namespace

Result<size_t> OpenCachedFile::read_at(IoBuffer& to, u64 offset) {
  note_access();
  auto step = [&] { return read_step(contents(), to, offset + to.done()); };
  return announce(IN_ACCESS, transfer(to, step));
}

Result<size_t> OpenCachedFile::read(IoBuffer& to) {
  note_access();
  auto step = [&] {
    if (contents().ends_by(position()))
      return to.done() == 0 ? contents().confirm_end() : Result<>();
    Holding locked(position_lock_);
    u64 origin = position() - to.done();
    AtExit advance([&] { set_position(origin + to.done()); });
    return read_step(contents(), to, position());
  };
  return announce(IN_ACCESS, transfer(to, step));
}

Result<> OpenCachedFile::overwrite_at_position(IoBuffer& from, u64 limit) {
  Holding locked(position_lock_);
  if (writing_at_position_.held()) return {};
  u64 origin = position() - from.done();
  AtExit advance([&] { set_position(origin + from.done()); });
  return contents().overwrite(from, position(), limit);
}

Result<> OpenCachedFile::write_at_position(IoBuffer& from, CachedFile::Place place, u64 limit) {
  Holding alone(writing_at_position_);
  u64 offset = [this] {
    Holding overwriters_are_done(position_lock_);
    return position();
  }();
  size_t before = from.done();
  Result<> written = contents().write(from, offset, place, limit);
  Holding locked(position_lock_);
  if (from.done() > before) set_position(offset + from.done() - before);
  return written;
}

// The file is counted only if the write may sleep.
Result<size_t> OpenCachedFile::write_appending(IoBuffer& from, std::optional<u64> offset,
                                               bool appends) {
  if (from.remaining() == 0) return 0;
  if (from.dont_wait) return Error(EOPNOTSUPP);
  CachedFile& file = contents();
  bool syncs_all = flags() & __O_SYNC || file.superblock().flags & MS_SYNCHRONOUS;
  bool syncs = syncs_all || flags() & O_DSYNC, pushes = flags() & O_DIRECT;
  Ref<File> held = syncs || pushes ? TRY(hold()) : nullptr;
  note_modification(file);
  u64 limit = current_caller().limit(RLIMIT_FSIZE);
  auto place = appends ? CachedFile::Place::kEnd : CachedFile::Place::kOffset;
  Result<size_t> written = transfer(from, [&]() -> Result<> {
    size_t before = from.done();
    u64 at = offset.value_or(0) + before;
    if (!appends)
      TRY(offset ? file.overwrite(from, at, limit) : overwrite_at_position(from, limit));
    if (from.done() > before) return {};
    if (!held) held = TRY(hold());
    return offset ? file.write(from, at, place, limit) : write_at_position(from, place, limit);
  });
  if (written.error() == EFBIG && limit < CachedFile::kMaxSize) return exceed_size_limit();
  if (*written > 0) announce(IN_MODIFY);

  if (written && syncs) TRY(file.sync(syncs_all ? Inode::Sync::kAll : Inode::Sync::kData));
  if (written && pushes) TRY(file.push());
  return written;
}

Result<> OpenCachedFile::allocate(int mode, u64 offset, u64 end) {
  Ref<File> held = TRY(hold());
  return end > CachedFile::kMaxSize ? Error(EFBIG) : contents().allocate(mode, offset, end);
}

// A search for data or for a hole may sleep.
Result<u64> OpenCachedFile::seek(i64 offset, int whence) {
  Ref<File> held = whence > SEEK_END ? TRY(hold()) : nullptr;
  return SeekableFile::seek(offset, whence);
}

// A seek that fails because the file is too short finds that out as a read does, without the size.
Result<u64> OpenCachedFile::locate(i64 offset, int whence) {
  if (whence == SEEK_END) {
    if (offset < 0 && contents().ends_by(~offset)) return Error(EINVAL);
    return displace(contents().size(), offset);
  }
  if (whence != SEEK_DATA && whence != SEEK_HOLE) return Error(EINVAL);
  return contents().find(offset, whence == SEEK_DATA);
}

Result<long> OpenCachedFile::ioctl(u32 request, u64 argument) {
  if (request != FIONREAD) return Error(ENOTTY);
  TRY(UserOut<int>(argument).store(contents().size() - position()));
  return 0;
}

Result<Ref<PageSource>> OpenCachedFile::pages_to_map(Mapping&) {
  note_access();
  return Ref<PageSource>(contents());
}
