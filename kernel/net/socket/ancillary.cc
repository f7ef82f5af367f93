#include "kernel/net/socket/ancillary.hh"

#include "kernel/task/task.hh"

namespace {

// SCM_CREDENTIALS, with no files.
class ScmCredentials final : public Ancillary, public SlabAllocated<ScmCredentials> {
 public:
  explicit ScmCredentials(const ucred& sender) : Ancillary(sender) {}
  void discard() override { delete this; }
};

}  // namespace

// These two are rare, and stay out of the flattened loops that call them.
[[gnu::noinline]] Result<> OutgoingAncillary::name_sender(const ucred& sender) {
  ancillary_ = TRY(or_no_memory(new ScmCredentials(sender)));
  return {};
}

[[gnu::noinline]] void IncomingAncillary::collect(Ancillary& ancillary, bool peek) {
  sender = ancillary.sender;
  Result<Ancillary::Files> files = ancillary.receive_files(peek);
  lost_files_ |= !files;
  files_ = files.take();
}

// Files that there is no room for are closed.
[[gnu::flatten]] void IncomingAncillary::install_files(IncomingMessage& message) {
  size_t room = message.control_room - std::min(message.control_room, sizeof(cmsghdr));
  UserOut<int> destination((message.control + sizeof(cmsghdr)).address());
  int numbers[Ancillary::kMaxFiles];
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
