// /proc/PID/fd and /proc/PID/fdinfo.
#include <linux/fs.h>

#include "fs/procfs/files.hh"

namespace proc {
namespace {

// Null unless the caller may see them.
const FdTable* descriptors_of(const Subject& subject) {
  return subject.task && subject.check_access() ? subject.task->fd_table.get() : nullptr;
}

Result<Borrowed<File>> file_of(const Subject& subject, int fd) {
  const FdTable* table = descriptors_of(subject);
  if (!table) return Error(ENOENT);
  Result<Borrowed<File>> file = table->get_any(fd);
  if (!file) return Error(ENOENT);
  return file;
}

void list_descriptors(Batch& batch, const Subject& subject) {
  const FdTable* table = descriptors_of(subject);
  if (!table || batch.from() >= FdTable::kMaxDescriptors) return;
  for (auto fd = table->next_open(batch.from()); fd && !batch.full();
       fd = table->next_open(*fd + 1)) {
    batch.offer(*fd);
  }
}

std::optional<SubjectId> select_descriptor(int fd, const Subject& subject) {
  if (!file_of(subject, fd)) return std::nullopt;
  return subject.id.numbered(fd);
}

Result<Path> path_of(const Subject& subject) {
  return TRY(file_of(subject, subject.index))->path();
}

// The link's permissions say how the file is open.
void show_access(InodeAttributes& attributes, const Subject& subject) {
  attributes.mode = S_IFLNK;
  Result<Borrowed<File>> file = file_of(subject, subject.index);
  if (file && (*file)->readable()) attributes.mode |= S_IRUSR | S_IXUSR;
  if (file && (*file)->writable()) attributes.mode |= S_IWUSR | S_IXUSR;
}

Result<> print_descriptor(TextSink& text, const Subject& subject) {
  const FdTable* table = descriptors_of(subject);
  Ref<File> held = Ref<File>::upgrade(TRY(file_of(subject, subject.index)));
  if (!held) return Error(ENOENT);
  File& file = *held;
  bool closes_on_exec = table && *table->closes_on_exec(subject.index);
  Status status;
  file.describe(status, STATX_INO);
  text.print("pos:\t%lu\nflags:\t0%o\nmnt_id:\t%u\nino:\t%lu\n", *file.seek(0, SEEK_CUR),
             file.flags() | (closes_on_exec ? O_CLOEXEC : 0), TRY(file.path()).mount->id(),
             status.st_ino);
  print_locks_through(text, file, table ? table->id() : 0);
  file.print_details(text);
  return {};
}

constexpr u64 kLinkSize = 64;  // as on Linux, whatever the link says

}  // namespace

u64 count_descriptors(const Subject& subject) {
  const FdTable* table = subject.task ? subject.task->fd_table.get() : nullptr;
  if (!table) return 0;
  u64 count = 0;
  for (auto fd = table->next_open(0); fd; fd = table->next_open(*fd + 1)) count++;
  return count;
}

u64 descriptor_capacity(const Subject& subject) {
  const FdTable* table = subject.task ? subject.task->fd_table.get() : nullptr;
  if (!table) return 0;
  unsigned capacity = 64;
  while (std::optional<int> fd = table->next_open(capacity)) capacity = std::bit_ceil(*fd + 1U);
  return capacity;
}

constinit const Series kDescriptorLinks = {
    {.mode = S_IFLNK,
     .destination = path_of,
     .adjust = show_access,
     .size = [](const Subject&) { return kLinkSize; }},
    list_descriptors,
    select_descriptor,
};

constinit const Series kDescriptorDetails = {
    private_entry(file<print_descriptor>("")),
    list_descriptors,
    select_descriptor,
};

}  // namespace proc
