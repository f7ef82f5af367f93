#include "kernel/net/socket/ancillary.hh"

#include "kernel/task/task.hh"

namespace {

[[gnu::noinline]] Result<> check_claim(const Task& task, const ucred& claimed) {
  const Credentials& who = task.credentials();
  auto is_one_of = [](u32 id, const Credentials::Ids& ids) {
    return id == ids.real || id == ids.effective || id == ids.saved;
  };
  if (claimed.uid == ~0U || claimed.gid == ~0U) return Error(EINVAL);
  bool truthful = claimed.pid == task.process().pid() && is_one_of(claimed.uid, who.user) &&
                  is_one_of(claimed.gid, who.group);
  if (!truthful && !who.privileged()) return Error(EPERM);
  if (!find_process(claimed.pid)) return Error(ESRCH);
  return {};
}

Result<> add_files(Task& task, Parcel& parcel, std::span<const u8> numbers) {
  size_t old_count = parcel.files.size(), count = old_count + numbers.size() / sizeof(int);
  if (count > Parcel::kMaxFiles) return Error(EINVAL);
  if (count == old_count) return {};
  auto files = TRY(Parcel::Files::create(count));
  std::ranges::move(parcel.files, files.begin());
  for (size_t i = old_count; i < count; i++, numbers = numbers.subspan(sizeof(int))) {
    files[i] = TRY(task.fds().get_any(load_unaligned<int>(numbers.data())))->inherit();
    if (!files[i]) return Error(EBADF);
  }
  parcel.files = std::move(files);
  return {};
}

}  // namespace

[[gnu::noinline]] Result<> OwnedParcel::renew(const ucred& sender) {
  parcel_ = TRY(or_no_memory(new Parcel(sender)));
  return {};
}

Result<> OwnedParcel::sign() {
  const Task& task = current_task();
  return renew({task.process().pid(), task.credentials().user.real, task.credentials().group.real});
}

[[gnu::flatten]] Result<> OwnedParcel::pack(const OutgoingMessage& message) {
  Task& task = current_task();
  TRY(sign());
  return message.for_each_control([&](int level, int type, std::span<const u8> data) -> Result<> {
    if (level != SOL_SOCKET) return {};
    if (type == SCM_RIGHTS) return add_files(task, *parcel_, data);
    if (type != SCM_CREDENTIALS || data.size() != sizeof(ucred)) return Error(EINVAL);
    parcel_->sender = load_unaligned<ucred>(data.data());
    return check_claim(task, parcel_->sender);
  });
}

[[gnu::noinline]] void Delivery::collect(Parcel* parcel, bool peek) {
  sender = sender_of(parcel);
  if (!parcel->has_files()) return;
  files_ = peek ? parcel->copy_files() : parcel->take_files();
  lost_files_ = !has_files();
}

// Files that there is no room for are closed.
[[gnu::flatten]] void Delivery::install_files(IncomingMessage& message) {
  size_t room = message.control_room - std::min(message.control_room, sizeof(cmsghdr));
  UserOut<int> destination((message.control + sizeof(cmsghdr)).address());
  int numbers[Parcel::kMaxFiles];
  size_t count = 0;
  for (; count < std::min(files_.size(), room / sizeof(int)); count++) {
    auto slot = current_task().fds().reserve(message.flags & MSG_CMSG_CLOEXEC ? O_CLOEXEC : 0);
    if (!slot || !(destination + count).store(slot->number())) break;
    numbers[count] = slot->install(std::move(files_[count]));
  }
  std::span data(reinterpret_cast<const u8*>(numbers), count * sizeof(int));
  if (count) message.add_control(SOL_SOCKET, SCM_RIGHTS, data);
  if (count < files_.size()) message.result_flags |= MSG_CTRUNC;
}
