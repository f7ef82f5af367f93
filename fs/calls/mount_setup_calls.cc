// fsopen, fspick, fsconfig and fsmount, which set up a file system one option at a time.
#include "fs/calls/mount_calls.hh"
#include "fs/mount/remount.hh"
#include "kernel/syscall/syscall.hh"

namespace {

// It gathers the options as mount would take them, and hands them over all at once. The mutex of
// the tables guards it.
class SetupFile final : public File, public SlabAllocated<SetupFile> {
 public:
  static constexpr FileType kType = {.transfers = kMayRead};

  explicit SetupFile(const FileSystemType& type)
      : File(O_RDWR, LastClose::kUnobserved), type_(&type), phase_(Phase::kDescribing) {}
  explicit SetupFile(Mount& mount)
      : File(O_RDWR, LastClose::kUnobserved), phase_(Phase::kAmending), mount_(mount) {}

  static Result<Ref<SetupFile>> at(Task& task, int fd) {
    auto file = Ref<SetupFile>::upgrade(TRY(task.fds().get(fd))->as<SetupFile>());
    if (!file) return Error(EINVAL);
    return file;
  }

  Result<> set(std::string_view key, MountString value);
  Result<> create(Task& task);
  Result<> reconfigure(Task& task);
  Result<long> open_mount(Task& task, u32 flags, int open_flags);

  const FileType& file_type() const override { return kType; }
  Identity identity() const override { return {"anon_inode:[fscontext]"}; }
  // There are never messages to read.
  Result<size_t> read(IoBuffer&) override { return Error(ENODATA); }

 private:
  enum class Phase : u8 { kDescribing, kCreated, kAmending };
  static constexpr size_t kMostText = 2048;

  const FileSystemType* type_ = nullptr;
  Phase phase_;
  Ref<Mount> mount_;
  MountString source_;
  FixedText<kMostText> options_;
};

Result<> SetupFile::set(std::string_view key, MountString value) {
  if (phase_ == Phase::kCreated) return Error(EBUSY);
  if (key == "source") {
    if (!value.text || source_.text) return Error(EINVAL);
    source_ = std::move(value);
    return {};
  }
  std::string_view text = value.text.value_or("");
  if (key.empty() || key.contains(',') || key.contains('=') || text.contains(',') ||
      options_.view().size() + key.size() + text.size() + 2 >= kMostText) {
    return Error(EINVAL);
  }
  for (std::string_view part : {key, {value.text ? "=" : ""}, text, {","}}) options_.append(part);
  return {};
}

Result<> SetupFile::create(Task& task) {
  if (phase_ != Phase::kDescribing) return Error(EBUSY);
  TRY(check_may_mount(task));
  std::string_view source = source_.text.value_or("none");
  mount_ = TRY(create_configured_mount({*type_, source, 0, MountOptions(options_.view()),
                                        TRY(find_device_for(*type_, task, source_))}));
  phase_ = Phase::kCreated;
  options_ = {};
  return {};
}

Result<> SetupFile::reconfigure(Task& task) {
  if (phase_ != Phase::kAmending) return Error(EBUSY);
  TRY(check_may_mount(task));
  AtExit forget([&] { options_ = {}; });
  return reconfigure_superblock(*mount_, MountOptions(options_.view()));
}

Result<long> SetupFile::open_mount(Task& task, u32 flags, int open_flags) {
  if (phase_ != Phase::kCreated) return Error(mount_ ? EBUSY : EINVAL);
  Ref<MountNamespace> holder = TRY(MountNamespace::create_loose());
  MountTable& table = MountNamespace::table_of(holder.get());
  mount_->change_flags(Mount::kSettableFlags, flags);
  table.set_top(mount_);
  Result<long> fd = open_loose_tree(task, holder, open_flags);
  fd ? static_cast<void>(phase_ = Phase::kAmending) : table.clear();
  return fd;
}

Result<> check_arguments(unsigned command, bool has_key, bool has_value, int extra) {
  constexpr int kLargestValue = 1 << 20;
  auto valid_if = [](bool is_so) { return is_so ? Result<>() : Error(EINVAL); };
  switch (command) {
    case FSCONFIG_SET_FLAG: return valid_if(has_key && !has_value && !extra);
    case FSCONFIG_SET_STRING: return valid_if(has_key && has_value && !extra);
    case FSCONFIG_SET_BINARY:
      return valid_if(has_key && has_value && extra > 0 && extra <= kLargestValue);
    case FSCONFIG_SET_PATH:
    case FSCONFIG_SET_PATH_EMPTY:
      return valid_if(has_key && has_value && (extra >= 0 || extra == AT_FDCWD));
    case FSCONFIG_SET_FD: return valid_if(has_key && !has_value && extra >= 0);
    case FSCONFIG_CMD_CREATE:
    case FSCONFIG_CMD_RECONFIGURE: return valid_if(!has_key && !has_value && !extra);
    default: return Error(EOPNOTSUPP);
  }
}

}  // namespace

REPEATABLE_SYSCALL(fsopen, UserString type, unsigned flags) {
  TRY(check_may_mount(task));
  if (flags & ~FSOPEN_CLOEXEC) return Error(EINVAL);
  if (!type) return Error(EFAULT);
  MountString name;
  TRY(name.load(type));
  return task.fds().add(TRY(make_ref<SetupFile>(*TRY(find_file_system_type(name)))),
                        flags ? O_CLOEXEC : 0);
}

REPEATABLE_SYSCALL(fspick, int directory, UserString path, unsigned flags) {
  TRY(check_may_mount(task));
  if (flags & ~(FSPICK_CLOEXEC | FSPICK_SYMLINK_NOFOLLOW | FSPICK_NO_AUTOMOUNT | FSPICK_EMPTY_PATH))
    return Error(EINVAL);
  Path root = TRY(path_at(task, directory, path,
                          (flags & FSPICK_SYMLINK_NOFOLLOW ? AT_SYMLINK_NOFOLLOW : 0) |
                              (flags & FSPICK_EMPTY_PATH ? AT_EMPTY_PATH : 0)));
  if (!root.is_mount_root()) return Error(EINVAL);
  return task.fds().add(TRY(make_ref<SetupFile>(*root.mount)),
                        flags & FSPICK_CLOEXEC ? O_CLOEXEC : 0);
}

REPEATABLE_SYSCALL(fsconfig, int fd, unsigned command, UserString key_string,
                   UserString value_string, int extra) {
  constexpr size_t kLongest = 256;
  if (fd < 0) return Error(EINVAL);
  TRY(check_arguments(command, static_cast<bool>(key_string), static_cast<bool>(value_string),
                      extra));
  Ref<SetupFile> file = TRY(SetupFile::at(task, fd));
  MountString key, value;
  TRY(key.load(key_string, kLongest));
  if (command == FSCONFIG_SET_STRING) TRY(value.load(value_string, kLongest));

  Holding locked(mount_mutex);
  switch (command) {
    case FSCONFIG_SET_FLAG:
    case FSCONFIG_SET_STRING: return zero_or_error(file->set(*key.text, std::move(value)));
    case FSCONFIG_CMD_CREATE: return zero_or_error(file->create(task));
    case FSCONFIG_CMD_RECONFIGURE: return zero_or_error(file->reconfigure(task));
    default: return Error(EOPNOTSUPP);  // no file system has options of those kinds
  }
}

REPEATABLE_SYSCALL(fsmount, int fd, unsigned flags, unsigned attributes) {
  TRY(check_may_mount(task));
  if (flags & ~FSMOUNT_CLOEXEC) return Error(EINVAL);
  u32 mount_flags = TRY(mount_flags_for(attributes));
  Ref<SetupFile> file = TRY(SetupFile::at(task, fd));
  Holding locked(mount_mutex);
  return file->open_mount(task, mount_flags, flags ? O_CLOEXEC : 0);
}
