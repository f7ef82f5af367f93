#include "kernel/ptrace/inspection.hh"

#include <asm/prctl.h>
#include <linux/audit.h>
#include <linux/elf.h>
#include <linux/uio.h>

#include "kernel/log/unimplemented.hh"
#include "kernel/signal/routing.hh"
#include "kernel/syscall/syscall.hh"

namespace {

// Linux's `struct user` starts with the general registers, and ends with the debug registers.
constexpr size_t kFirstDebugWord = 106, kUserWords = kFirstDebugWord + 10;
constexpr size_t kGeneralWords = std::tuple_size_v<GeneralRegisters>;

Result<size_t> user_word_at(u64 offset) {
  if (offset % sizeof(u64) || offset / sizeof(u64) >= kUserWords) return Error(EIO);
  return offset / sizeof(u64);
}

u64 peek_user(const Tracee& tracee, size_t word) {
  if (word < kGeneralWords) return tracee.registers.get(*tracee.task, word);
  return word >= kFirstDebugWord ? tracee.watchpoints.get(word - kFirstDebugWord) : 0;
}

Result<> poke_user(Tracee& tracee, size_t word, u64 value) {
  if (word < kGeneralWords) return tracee.registers.set(*tracee.task, word, value);
  return word >= kFirstDebugWord ? tracee.watchpoints.set(word - kFirstDebugWord, value)
                                 : Error(EIO);
}

Result<size_t> size_of_set(u32 set) {
  if (set == NT_PRSTATUS) return sizeof(GeneralRegisters);
  if (set == NT_PRFPREG) return kLegacyVectorBytes;
  if (set != NT_X86_XSTATE) return Error(EINVAL);
  return fpu::features() ? Result<size_t>(fpu::size()) : Error(ENODEV);
}

Result<> get_registers(Tracee& tracee, u32 set, u64 to, size_t size) {
  if (set != NT_PRSTATUS) return UserOut<u8>(to).write(tracee.registers.vectors().data(), size);
  return UserOut<u64>(to).write(tracee.registers.get_all(*tracee.task).data(), size / sizeof(u64));
}

Result<> set_registers(Tracee& tracee, u32 set, u64 from, size_t size) {
  if (set != NT_PRSTATUS) {
    if (size != TRY(size_of_set(set))) return Error(set == NT_PRFPREG ? EINVAL : EFAULT);
    return tracee.registers.set_vectors(UserIn<u8>(from), size);
  }
  GeneralRegisters given;
  TRY(UserIn<u64>(from).read(given.data(), size / sizeof(u64)));
  for (size_t index = 0; index < size / sizeof(u64); index++)
    TRY(tracee.registers.set(*tracee.task, index, given[index]));
  return {};
}

Result<> transfer_set(Tracee& tracee, u32 set, u64 vector, auto transfer) {
  iovec buffer = TRY(UserIn<iovec>(vector).load());
  if (buffer.iov_len % sizeof(u64)) return Error(EINVAL);
  size_t size = std::min<size_t>(buffer.iov_len, TRY(size_of_set(set)));
  TRY(transfer(tracee, set, reinterpret_cast<u64>(buffer.iov_base), size));
  return UserOut<size_t>(vector + offsetof(iovec, iov_len)).store(size);
}

// They come in order of number, and not of arrival as on Linux.
Result<long> peek_signals(Task& task, UserIn<ptrace_peeksiginfo_args> given,
                          UserOut<siginfo_t> out) {
  ptrace_peeksiginfo_args wanted = TRY(given.load());
  if (wanted.flags & ~PTRACE_PEEKSIGINFO_SHARED || wanted.nr < 0) return Error(EINVAL);
  PendingSignals& queue = wanted.flags ? task.process().signals.queue : task.signals.queue;
  // They are gathered first, because a timer's interrupt takes a queue's lock.
  constexpr int kMostAtOnce = 256;
  auto found = TRY(HeapArray<siginfo_t>::create(std::min(wanted.nr, kMostAtOnce)));
  size_t count = 0;
  auto gather = [&](const siginfo_t& info) {
    if (wanted.off > 0) return wanted.off--, true;
    if (count == found.size()) return false;
    found[count++] = info;
    return true;
  };
  for (unsigned bit : SetBits(queue.pending())) {
    int signal = static_cast<int>(bit) + 1;
    queue.of(signal).for_each_entry(signal, gather);
  }
  for (size_t done = 0; done < count; done++) {
    if (!(out + done).write(&found[done], 1)) return done ? Result<long>(done) : Error(EFAULT);
  }
  return count;
}

// Returns the size of the whole, of which the program may have asked for less.
Result<long> store_part(const auto& whole, size_t size, u64 to, size_t room) {
  TRY(UserOut<u8>(to).write(reinterpret_cast<const u8*>(&whole), std::min(size, room)));
  return size;
}

Result<long> describe_call(const Tracee& tracee, u64 to, size_t room) {
  using Info = ptrace_syscall_info;
  constexpr i64 kLastError = 4095;
  const TrapFrame& frame = tracee.task->frame();
  Info info;
  zero_bytes(&info, sizeof info);
  info.arch = AUDIT_ARCH_X86_64;
  info.instruction_pointer = frame.rip;
  info.stack_pointer = frame.rsp;

  int code = tracee.stop_info ? tracee.stop_info->si_code : 0;
  bool is_filtered = code == event_code(PTRACE_EVENT_SECCOMP);
  if (code != (SIGTRAP | kSyscallMark) && !is_filtered)
    return store_part(info, offsetof(Info, entry), to, room);
  if (!is_filtered && tracee.stop_message == PTRACE_EVENTMSG_SYSCALL_EXIT) {
    info.op = PTRACE_SYSCALL_INFO_EXIT;
    info.exit.rval = static_cast<i64>(frame.rax);
    info.exit.is_error = info.exit.rval < 0 && info.exit.rval >= -kLastError;
    return store_part(info, offsetof(Info, exit.is_error) + sizeof info.exit.is_error, to, room);
  }
  info.op = is_filtered ? PTRACE_SYSCALL_INFO_SECCOMP : PTRACE_SYSCALL_INFO_ENTRY;
  info.entry.nr = call_number_of(frame);
  for (size_t index = 0; index < kSyscallRegisters.size(); index++)
    info.entry.args[index] = frame.*kSyscallRegisters[index];
  info.seccomp.ret_data = tracee.stop_message;
  size_t size = offsetof(Info, seccomp.ret_data) + (is_filtered ? sizeof info.seccomp.ret_data : 0);
  return store_part(info, size, to, room);
}

Result<long> describe_sequences(const Task& task, u64 to, size_t room) {
  auto [area, size, signature] = task.sequences.enrolment();
  ptrace_rseq_configuration configuration = {area, size, signature};
  return store_part(configuration, sizeof configuration, to, room);
}

Result<> access_base(Tracee& tracee, u64 address, int request) {
  size_t index = request == ARCH_GET_FS || request == ARCH_SET_FS ? kFsBaseIndex : kGsBaseIndex;
  if (request == ARCH_GET_FS || request == ARCH_GET_GS)
    return UserOut<u64>(address).store(tracee.registers.get(*tracee.task, index));
  if (request != ARCH_SET_FS && request != ARCH_SET_GS) return Error(EINVAL);
  return tracee.registers.set(*tracee.task, index, address) ? Result<>() : Error(EPERM);
}

// The requests that return zero.
Result<> exchange(Tracee& tracee, long request, u64 address, u64 data) {
  Task& task = *tracee.task;
  switch (request) {
    case PTRACE_PEEKUSR:
      return UserOut<u64>(data).store(peek_user(tracee, TRY(user_word_at(address))));
    case PTRACE_POKEUSR: return poke_user(tracee, TRY(user_word_at(address)), data);
    case PTRACE_GETREGS: return get_registers(tracee, NT_PRSTATUS, data, sizeof(GeneralRegisters));
    case PTRACE_SETREGS: return set_registers(tracee, NT_PRSTATUS, data, sizeof(GeneralRegisters));
    case PTRACE_GETFPREGS: return get_registers(tracee, NT_PRFPREG, data, kLegacyVectorBytes);
    case PTRACE_SETFPREGS: return set_registers(tracee, NT_PRFPREG, data, kLegacyVectorBytes);
    case PTRACE_GETREGSET: return transfer_set(tracee, address, data, get_registers);
    case PTRACE_SETREGSET: return transfer_set(tracee, address, data, set_registers);
    case PTRACE_ARCH_PRCTL: return access_base(tracee, address, static_cast<int>(data));
    case PTRACE_GETEVENTMSG: return UserOut<u64>(data).store(tracee.stop_message);
    case PTRACE_GETSIGINFO:
      return tracee.stop_info ? UserOut<siginfo_t>(data).write(tracee.stop_info, 1) : Error(EINVAL);
    case PTRACE_SETSIGINFO: {
      siginfo_t info = TRY(load_signal_info(UserIn<siginfo_t>(data)));
      if (!tracee.stop_info) return Error(EINVAL);
      *tracee.stop_info = info;
      return {};
    }
    case PTRACE_GETSIGMASK:
      if (address != sizeof(SignalSet)) return Error(EINVAL);
      return UserOut<SignalSet>(data).store(task.signals.usual_mask.value_or(task.signals.blocked));
    case PTRACE_SETSIGMASK:
      set_signal_mask(task, TRY(load_signal_set(UserIn<SignalSet>(data), address)));
      task.signals.usual_mask.reset();
      return {};
    case PTRACE_GET_THREAD_AREA:
    case PTRACE_SET_THREAD_AREA: return UNIMPLEMENTED(EIO, "ptrace", "32-bit thread areas");
    case PTRACE_SINGLEBLOCK: return UNIMPLEMENTED(EIO, "ptrace", "stepping from branch to branch");
    case PTRACE_SECCOMP_GET_FILTER:
    case PTRACE_SECCOMP_GET_METADATA:
      return UNIMPLEMENTED(EINVAL, "ptrace", "reading a tracee's filters");
    default: return Error(EIO);
  }
}

}  // namespace

Result<long> inspect(Tracee& tracee, long request, u64 address, u64 data) {
  switch (request) {
    case PTRACE_GET_SYSCALL_INFO: return describe_call(tracee, data, address);
    case PTRACE_GET_RSEQ_CONFIGURATION: return describe_sequences(*tracee.task, data, address);
    case PTRACE_PEEKSIGINFO:
      return peek_signals(*tracee.task, UserIn<ptrace_peeksiginfo_args>(address),
                          UserOut<siginfo_t>(data));
    default: return zero_or_error(exchange(tracee, request, address, data));
  }
}
