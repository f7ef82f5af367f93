// Signal-driven input and output.
#pragma once

#include "fs/vfs/file.hh"

class Task;

// A signal is sent under the lock of the queue that announces the event, so only files whose queues
// sending a signal cannot reach may take part. Linux's other files send none either.
inline bool can_send_io_signals(const File& file) {
  u32 format = file.file_type().format;
  return format == S_IFIFO || format == S_IFSOCK || format == S_IFCHR ||
         file.file_type().sends_io_signals;
}

// Until the file closes, its events send a signal to its owner whenever O_ASYNC is set, and the
// signal names `fd`. The caller has a reference, and may sleep.
Result<> prepare_io_signals(File& file, int fd);

// F_GETOWN, F_SETOWN, F_GETOWN_EX, F_SETOWN_EX, F_GETSIG and F_SETSIG.
Result<long> control_io_signals(Task& task, File& file, int command, u64 argument);

// For leases. `reason` is POLL_IN, POLL_OUT or POLL_MSG.
void send_io_signal(const File& file, int reason, int fd);
void become_signal_owner_if_none(Task& task, File& file);
void forget_signal_owner(File& file);
