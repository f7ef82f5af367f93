// Operations that name files. Their paths are copied at submission.
#include "fs/calls/name_calls.hh"
#include "fs/calls/openat2_calls.hh"
#include "fs/calls/stat_calls.hh"
#include "fs/names/open.hh"
#include "kernel/uring/issuer.hh"
#include "kernel/uring/request.hh"

namespace uring {

namespace {

class KeptPath {
 public:
  [[gnu::noinline]] Result<> load(u64 address, bool may_be_empty = false) {
    PathBuffer buffer;
    std::string_view given = TRY(UserString(address).read_string(buffer));
    if (given.empty() && !may_be_empty) return Error(ENOENT);
    // A walk reads whole words.
    bytes_ = TRY(HeapArray<char>::create(given.size() + 2 * sizeof(u64)));
    std::fill(std::ranges::copy(given, bytes_.begin()).out, bytes_.end(), 0);
    text_ = {bytes_.data(), given.size()};
    return {};
  }
  std::string_view text() const { return text_; }

 private:
  HeapArray<char> bytes_;
  std::string_view text_;
};

struct Paths {
  KeptPath first, second;
  open_how how;
};

// The first is in `addr`, relative to `fd`. The second is in `addr2`, relative to `len`.
CopiedString first_of(const Request& request) { return {request.kept<Paths>().first.text()}; }
CopiedString second_of(const Request& request) { return {request.kept<Paths>().second.text()}; }
int second_directory(const Request& request) { return static_cast<int>(request.entry.len); }

Result<> keep_one(Task&, Request& request) {
  return TRY(request.keep<Paths>())->first.load(request.entry.addr);
}
Result<> keep_one_unless_empty(Task&, Request& request) {
  return TRY(request.keep<Paths>())
      ->first.load(request.entry.addr, request.entry.statx_flags & AT_EMPTY_PATH);
}
Result<> keep_two(Task& task, Request& request) {
  TRY(request.entry.opcode == IORING_OP_LINKAT ? keep_one_unless_empty(task, request)
                                               : keep_one(task, request));
  return request.kept<Paths>().second.load(request.entry.addr2);
}

// Opening.

Result<> prepare_open(Task& task, Request& request) {
  const io_uring_sqe& entry = request.entry;
  open_how how = {.flags = entry.open_flags, .mode = entry.len};
  if (entry.opcode == IORING_OP_OPENAT2)
    how = TRY(load_open_how(UserIn<u8>(entry.addr2), entry.len));
  if (entry.file_index && how.flags & O_CLOEXEC) return Error(EINVAL);
  TRY(keep_one(task, request));
  request.kept<Paths>().how = how;
  return {};
}

[[gnu::noinline]] Result<Ref<File>> open_plainly(Task& task, const Request& request,
                                                 const open_how& how) {
  if (!are_valid_open_flags(static_cast<int>(how.flags))) return Error(EINVAL);
  PathBuffer unused;
  UserPath path = TRY(UserPath::load(task, request.entry.fd, first_of(request), unused));
  return open_file(path.walk(task), path.text, static_cast<int>(how.flags), how.mode);
}

// The file may be meant for a registered slot, so it is opened in a table of its own.
Result<Ref<File>> open_strictly(Task& task, const Request& request, const open_how& how) {
  Ref<FdTable> table = TRY(FdTable::create());
  long fd = TRY(open_as_told(task, *table, request.entry.fd, first_of(request), how));
  return TRY(table->get_any(static_cast<int>(fd)))->hold();
}

// As on Linux, it does not wait for the other end of a FIFO unless it may create or truncate.
template <auto kOpen>
Result<long> open(Task& task, Request& request) {
  open_how how = request.kept<Paths>().how;
  const bool hurries =
      !request.may_wait() && !(how.flags & (O_CREAT | O_TRUNC | O_PATH | O_NONBLOCK));
  if (hurries) how.flags |= O_NONBLOCK;
  auto open_it = [&]() -> Result<Ref<File>> {
    Result<Ref<File>> file = kOpen(task, request, how);
    if (hurries && file.error() == EAGAIN) return Error(kWaitsForOthers);
    if (hurries && file) (*file)->change_flags(O_NONBLOCK, 0);
    return file;
  };
  auto attempt = [&] { return request.install(task, static_cast<int>(how.flags), open_it); };
  return request.may_wait() ? attempt() : task.issuer->without_waiting(attempt);
}

constexpr u8 kOpening = kAddress | kOffset | kLength | kFlags | kFileIndex;
const Operation openat(IORING_OP_OPENAT,
                       {kTakesDescriptor, kOpening, prepare_open, open<open_plainly>});
const Operation openat2(IORING_OP_OPENAT2,
                        {kTakesDescriptor, kOpening, prepare_open, open<open_strictly>});

// The rest.

Result<long> describe(Task& task, Request& request) {
  const io_uring_sqe& entry = request.entry;
  TRY(statx_at(task, request.entry.fd, first_of(request), static_cast<int>(entry.statx_flags),
               entry.len, UserOut<struct statx>(entry.addr2)));
  return is_blocked() ? Error(ERESTARTWAIT) : Result<long>(0);  // it may have been out of date
}
Result<long> make_directory(Task& task, Request& request) {
  return mkdir_at(task, request.entry.fd, first_of(request), request.entry.len);
}
Result<long> make_symbolic_link(Task& task, Request& request) {
  return symlink_at(task, first_of(request), request.entry.fd, second_of(request));
}
Result<long> make_hard_link(Task& task, Request& request) {
  return link_at(task, request.entry.fd, first_of(request), second_directory(request),
                 second_of(request), static_cast<int>(request.entry.hardlink_flags));
}
Result<long> remove(Task& task, Request& request) {
  return unlink_at(task, request.entry.fd, first_of(request),
                   static_cast<int>(request.entry.unlink_flags));
}
Result<long> rename(Task& task, Request& request) {
  return rename_at(task, request.entry.fd, first_of(request), second_directory(request),
                   second_of(request), request.entry.rename_flags);
}

constexpr u8 kTwoPaths = kAddress | kOffset | kLength | kFlags;
const Operation statx(IORING_OP_STATX,
                      {kTakesDescriptor, kTwoPaths, keep_one_unless_empty, describe});
const Operation mkdirat(IORING_OP_MKDIRAT,
                        {kTakesDescriptor, kAddress | kLength, keep_one, make_directory});
const Operation symlinkat(IORING_OP_SYMLINKAT,
                          {kTakesDescriptor, kAddress | kOffset, keep_two, make_symbolic_link});
const Operation linkat(IORING_OP_LINKAT, {kTakesDescriptor, kTwoPaths, keep_two, make_hard_link});
const Operation unlinkat(IORING_OP_UNLINKAT,
                         {kTakesDescriptor, kAddress | kFlags, keep_one, remove});
const Operation renameat(IORING_OP_RENAMEAT, {kTakesDescriptor, kTwoPaths, keep_two, rename});

}  // namespace

}  // namespace uring
