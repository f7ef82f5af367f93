#include "kernel/net/unix/rights.hh"

#include "kernel/net/unix/cycle_collector.hh"
#include "kernel/net/unix/unix_socket.hh"
#include "kernel/task/task.hh"

namespace {

PER_CORE PerCore<ScmRights::CloseScope*> outermost_scope;

ucred own_credentials() {
  const Task& task = current_task();
  return {task.process().pid(), task.credentials().user.real, task.credentials().group.real};
}

Result<> check_claim(const Task& task, const ucred& claimed) {
  const Credentials& who = task.credentials();
  auto is_one_of = [](u32 id, const Credentials::Ids& ids) {
    return id == ids.real || id == ids.effective || id == ids.saved;
  };
  if (claimed.uid == ~0U || claimed.gid == ~0U) return Error(EINVAL);
  if ((claimed.pid != task.process().pid() && !who.can(CAP_SYS_ADMIN)) ||
      (!is_one_of(claimed.uid, who.user) && !who.can(CAP_SETUID)) ||
      (!is_one_of(claimed.gid, who.group) && !who.can(CAP_SETGID))) {
    return Error(EPERM);
  }
  if (!find_process(claimed.pid)) return Error(ESRCH);
  return {};
}

}  // namespace

// Sending.

Result<> ScmRights::add_files(std::span<const u8> numbers) {
  size_t old_count = files_.size(), count = old_count + numbers.size() / sizeof(int);
  if (count > kMaxFiles) return Error(EINVAL);
  if (count == old_count) return {};
  Files files = TRY(Files::create(count));
  std::ranges::move(files_, files.begin());
  for (size_t i = old_count; i < count; i++, numbers = numbers.subspan(sizeof(int))) {
    files[i] = TRY(current_task().fds().get_any(load_unaligned<int>(numbers.data())))->inherit();
    if (!files[i]) return Error(EBADF);
    if (&files[i]->file_type() == unsendable_type) return Error(EINVAL);
  }
  files_ = std::move(files);
  return {};
}

Result<> ScmRights::parse(const OutgoingMessage& message) {
  return message.for_each_control([&](int level, int type, std::span<const u8> data) -> Result<> {
    if (level != SOL_SOCKET) return {};
    if (type == SCM_RIGHTS) return add_files(data);
    if (type != SCM_CREDENTIALS || data.size() != sizeof(ucred)) return Error(EINVAL);
    sender = load_unaligned<ucred>(data.data());
    sender.pid = id_from_caller(sender.pid);
    return check_claim(current_task(), sender);
  });
}

Result<> ScmRights::address_to(UnixSock& destination) {
  const Task& task = current_task();
  if (files_.size() && !task.credentials().can(CAP_SYS_RESOURCE)) {
    UserAccount& account = *task.credentials().account;
    if (account.exceeds(UserAccount::kFilesInFlight, task.process().limit(RLIMIT_NOFILE)))
      return Error(ETOOMANYREFS);
    account.add(UserAccount::kFilesInFlight, files_.size());
    account_ = Ref(account);
  }
  auto is_unix_socket = [](const Ref<File>& file) { return UnixSocket::of(*file) != nullptr; };
  if (std::ranges::none_of(files_, is_unix_socket) || !destination.try_ref()) return {};
  destination_ = &destination;
  start_tracking(*this);
  return {};
}

[[gnu::flatten]] Result<> UnixAncillary::parse_control(const OutgoingMessage& message) {
  adopt(rights_ = TRY(or_no_memory(new ScmRights(own_credentials()))));
  return rights_->parse(message);
}

Result<> UnixAncillary::address(const UnixSock& from, UnixSock& to) {
  if (rights_) return rights_->address_to(to);
  return from.wants_credentials || to.wants_credentials ? name_sender(own_credentials())
                                                        : Result<>();
}

// Receiving.

void ScmRights::leave_flight() {
  if (account_) std::exchange(account_, nullptr)->add(UserAccount::kFilesInFlight, -files_.size());
  if (!destination_) return;
  stop_tracking(*this);
  std::exchange(destination_, nullptr)->unref();
}

Result<Ancillary::Files> ScmRights::receive_files(bool peek) {
  if (!peek || !files_.size()) return leave_flight(), std::move(files_);
  Files copies = TRY(Files::create(files_.size()));
  std::ranges::copy(files_, copies.begin());
  if (destination_) note_peek(*this);
  return copies;
}

// Discarding.

void ScmRights::discard() {
  if (!files_.size()) {
    delete this;
  } else if (CloseScope* scope = outermost_scope.get()) {
    next_discarded_ = std::exchange(scope->discarded_, this);
  } else {
    retire();
  }
}

void ScmRights::reclaim() {
  CloseScope scope;
  delete this;
}

bool ScmRights::CloseScope::is_open() { return outermost_scope.get(); }

ScmRights::CloseScope::CloseScope() {
  if (!outermost_scope.get()) outermost_scope.set(this);
}

ScmRights::CloseScope::~CloseScope() {
  constexpr size_t kMostClosesAtOnce = 128;
  for (size_t closed = 0; discarded_;) {
    ScmRights* rights = std::exchange(discarded_, discarded_->next_discarded_);
    bool is_too_late = closed >= kMostClosesAtOnce;
    closed += rights->files_.size();
    is_too_late ? rights->retire() : delete rights;
  }
  if (outermost_scope.get() == this) outermost_scope.set(nullptr);
}
