// Reading a thread's capabilities, and giving them up.
#include "kernel/process/capability_calls.hh"

#include <linux/prctl.h>
#include <linux/securebits.h>

#include "kernel/syscall/syscall.hh"
#include "kernel/task/targets.hh"

namespace {

using Header = __user_cap_header_struct;
using Word = __user_cap_data_struct;
using Words = std::array<Word, _LINUX_CAPABILITY_U32S_3>;

// How many words the program means. It learns our version if we lack its own.
Result<size_t> count_words(UserInOut<Header> header, u32 version) {
  if (version == _LINUX_CAPABILITY_VERSION_1) return _LINUX_CAPABILITY_U32S_1;
  if (version == _LINUX_CAPABILITY_VERSION_2 || version == _LINUX_CAPABILITY_VERSION_3) {
    return _LINUX_CAPABILITY_U32S_3;
  }
  TRY(UserOut<u32>(header.address()).store(_LINUX_CAPABILITY_VERSION_3));
  return Error(EINVAL);
}

Word word_of(const Capabilities& sets, unsigned shift) {
  return {static_cast<u32>(sets.effective >> shift), static_cast<u32>(sets.permitted >> shift),
          static_cast<u32>(sets.inheritable >> shift)};
}

CapabilitySet set_of(const Words& words, u32 Word::* which) {
  return (words[0].*which | u64{words[1].*which} << 32) & kAllCapabilities;
}

Result<CapabilitySet> set_of(u64 capability) {
  if (capability > CAP_LAST_CAP) return Error(EINVAL);
  return capability_set(capability);
}

template <class Field>
Result<long> change(Task& task, Field Credentials::* field, std::type_identity_t<Field> value) {
  if (task.credentials().*field == value) return 0;
  Ref<Credentials> credentials = TRY(task.credentials().copy());
  (*credentials).*field = value;
  task.identity = std::move(credentials);
  return 0;
}

}  // namespace

SYSCALL(capget, UserInOut<Header> header, UserOut<Word> out) {
  auto [version, tid] = TRY(header.load());
  Result<size_t> count = count_words(header, version);
  if (!out && count.error() != EFAULT) return 0;
  TRY(count);
  if (tid < 0) return Error(EINVAL);
  Borrowed<const Credentials> credentials = credentials_of(*TRY(task_named(task, tid)));
  if (!credentials) return Error(ESRCH);
  Words words = {word_of(credentials->capabilities, 0), word_of(credentials->capabilities, 32)};
  return zero_or_error(*count == words.size() ? UserOut<Words>(out.address()).store(words)
                                              : out.store(words[0]));
}

REPEATABLE_SYSCALL(capset, UserInOut<Header> header, UserIn<Word> given) {
  auto [version, tid] = TRY(header.load());
  size_t count = TRY(count_words(header, version));
  if (tid != 0 && tid != task.local_tid) return Error(EPERM);
  Words words{};
  TRY(given.read(words.data(), count));

  const Capabilities& old = task.credentials().capabilities;
  Capabilities wanted = old;
  wanted.effective = set_of(words, &Word::effective);
  wanted.permitted = set_of(words, &Word::permitted);
  wanted.inheritable = set_of(words, &Word::inheritable);
  wanted.ambient &= wanted.permitted & wanted.inheritable;
  CapabilitySet may_bequeath =
      old.bounding & (task.credentials().can(CAP_SETPCAP) ? kAllCapabilities : old.permitted);
  if (wanted.effective & ~wanted.permitted || wanted.permitted & ~old.permitted ||
      wanted.inheritable & ~(old.inheritable | may_bequeath)) {
    return Error(EPERM);
  }
  return change(task, &Credentials::capabilities, wanted);
}

Result<long> read_bounding_set(const Task& task, u64 capability) {
  return (task.credentials().capabilities.bounding & TRY(set_of(capability))) != 0;
}

Result<long> drop_from_bounding_set(Task& task, u64 capability) {
  if (!task.credentials().can(CAP_SETPCAP)) return Error(EPERM);
  Capabilities sets = task.credentials().capabilities;
  sets.bounding &= ~TRY(set_of(capability));
  return change(task, &Credentials::capabilities, sets);
}

Result<long> control_ambient_set(Task& task, u64 request, u64 capability) {
  Capabilities sets = task.credentials().capabilities;
  CapabilitySet named = TRY(set_of(capability));
  switch (request) {
    case PR_CAP_AMBIENT_IS_SET: return (sets.ambient & named) != 0;
    case PR_CAP_AMBIENT_RAISE:
      if (named & ~(sets.permitted & sets.inheritable) ||
          task.credentials().secure_bits & SECBIT_NO_CAP_AMBIENT_RAISE) {
        return Error(EPERM);
      }
      sets.ambient |= named;
      break;
    case PR_CAP_AMBIENT_LOWER: sets.ambient &= ~named; break;
    case PR_CAP_AMBIENT_CLEAR_ALL:
      if (capability != 0) return Error(EINVAL);
      sets.ambient = 0;
      break;
    default: return Error(EINVAL);
  }
  return change(task, &Credentials::capabilities, sets);
}

// Each setting has a lock in the bit above it, which can never be cleared.
Result<long> set_secure_bits(Task& task, u64 bits) {
  constexpr u64 kSettings =
      SECBIT_NOROOT | SECBIT_NO_SETUID_FIXUP | SECBIT_KEEP_CAPS | SECBIT_NO_CAP_AMBIENT_RAISE;
  constexpr u64 kLocks = kSettings << 1;
  u64 old = task.credentials().secure_bits, locks = old & kLocks;
  u64 fixed = locks | locks >> 1 | ~(kSettings | kLocks);
  if ((bits ^ old) & fixed || !task.credentials().can(CAP_SETPCAP)) return Error(EPERM);
  return change(task, &Credentials::secure_bits, bits);
}

Result<long> keep_capabilities(Task& task, u64 keeps) {
  u8 others = task.credentials().secure_bits & ~SECBIT_KEEP_CAPS;
  if (keeps > 1) return Error(EINVAL);
  if (others & SECBIT_KEEP_CAPS_LOCKED) return Error(EPERM);
  return change(task, &Credentials::secure_bits, others | (keeps ? SECBIT_KEEP_CAPS : 0));
}

Result<long> forgo_new_privileges(Task& task) {
  return change(task, &Credentials::no_new_privileges, true);
}
