#include "kernel/uring/registration.hh"

#include "kernel/syscall/retry.hh"

namespace uring {

namespace {

using Editor = ResourceTable::Editor;

constexpr u32 kMostFiles = 1 << 20, kMostBuffers = 1 << 14;  // as on Linux

ResourceTable& table_of(Ring& ring, ResourceKind kind) {
  return kind == ResourceKind::kFile ? ring.files : ring.buffers;
}

Result<Ref<Resource>> resource_for(Task& task, int fd) {
  return Resource::of_file(TRY(TRY(task.fds().get(fd))->hold()));
}

// Gives one slot what the program's arrays have at that position.
Result<> fill_slot(Task& task, Ring& ring, Editor& table, ResourceKind kind,
                   const io_uring_rsrc_update2& given, u32 position, bool may_skip) {
  u64 tag = given.tags ? TRY((UserIn<u64>(given.tags) + position).load()) : 0;
  Ref<Resource> resource;
  if (kind == ResourceKind::kBuffer) {
    iovec bytes = TRY((UserIn<iovec>(given.data) + position).load());
    if (bytes.iov_base || bytes.iov_len) resource = TRY(Resource::of_buffer(task.space(), bytes));
  } else if (int fd = TRY((UserIn<int>(given.data) + position).load()); fd != -1) {
    if (may_skip && fd == IORING_REGISTER_FILES_SKIP) return tag ? Error(EINVAL) : Result<>();
    resource = TRY(resource_for(task, fd));
  }
  if (tag && !resource) return Error(EINVAL);
  if (tag) resource->set_tag(ring, tag);
  table.replace(given.offset + position, std::move(resource));
  return {};
}

// Calls step(position) for each, up to the first that fails, and counts them in `done`.
Result<> for_each_position(u32 count, u32& done, auto step) {
  for (Pacer pacer(16); done < count; done++, pacer.step()) {
    TRY(with_retry([&] { return step(done); }));
    if (interrupted(current_thread(), Interrupt::kFatalSignal)) return done++, Error(EINTR);
  }
  return {};
}

Result<long> count_or_error(u32 done, Result<> outcome) {
  return done > 0 || outcome ? Result<long>(done) : Error(outcome.error());
}

}  // namespace

Result<> create_table(Task& task, Ring& ring, ResourceKind kind,
                      const io_uring_rsrc_register& given) {
  Editor table(table_of(ring, kind));
  if (table.exists()) return Error(EBUSY);
  if (given.nr == 0 || (kind == ResourceKind::kBuffer && given.nr > kMostBuffers))
    return Error(EINVAL);
  if (kind == ResourceKind::kFile &&
      given.nr > std::min<u64>(kMostFiles, task.limit(RLIMIT_NOFILE)))
    return Error(EMFILE);
  TRY(with_retry([&] { return table.create(given.nr); }));

  u32 done = 0;
  Result<> filled = for_each_position(given.data ? given.nr : 0, done, [&](u32 position) {
    return fill_slot(task, ring, table, kind, {.data = given.data, .tags = given.tags}, position,
                     false);
  });
  if (filled) return {};
  for (Pacer pacer(128); done > 0; pacer.step()) {
    if (Ref<Resource> resource = table.replace(--done, nullptr)) resource->set_tag(ring, 0);
  }
  TRY(table.destroy());
  return filled;
}

Result<long> update_table(Task& task, Ring& ring, ResourceKind kind,
                          const io_uring_rsrc_update2& given) {
  if (given.offset + given.nr < given.offset) return Error(EOVERFLOW);
  Editor table(table_of(ring, kind));
  if (!table.exists()) return Error(ENXIO);
  if (given.offset + given.nr > table.size()) return Error(EINVAL);
  u32 done = 0;
  Result<> outcome = for_each_position(given.nr, done, [&](u32 position) {
    return fill_slot(task, ring, table, kind, given, position, true);
  });
  return count_or_error(done, outcome);
}

Result<long> add_files(Task& task, Ring& ring, UserInOut<int> numbers, u32 count) {
  Editor table(ring.files);
  if (!table.exists()) return Error(ENXIO);
  u32 done = 0;
  Result<> outcome = for_each_position(count, done, [&](u32 position) -> Result<> {
    UserInOut<int> number = numbers + position;
    auto index = TRY(table.add(TRY(resource_for(task, TRY(number.load())))));
    Result<> told = number.store(static_cast<int>(index));
    if (!told) table.replace(index, nullptr);
    return told;
  });
  return count_or_error(done, outcome);
}

}  // namespace uring
