#include "kernel/net/socket/snapshot.hh"

#include "kernel/net/socket/socket.hh"
#include "kernel/task/task.hh"

static constinit Mutex snapshot_mutex;

SockSnapshot::SockSnapshot() : holding_(snapshot_mutex) {}

SockSnapshot::~SockSnapshot() {
  for (; Sock* sock = socks_.pop_front(); yield_point()) {
    sock->in_snapshot_ = false;
    sock->unref();
  }
}

void SockSnapshot::add(Sock& sock) {
  if (sock.in_snapshot_ || sock.state == Sock::State::kClosed || !sock.try_ref()) return;
  sock.in_snapshot_ = true;
  socks_.push_back(&sock);
}

// A table is borrowed anew after each safe point, since a reference would delay its files' close.
void SockSnapshot::add_open(bool (*is_wanted)(int family)) {
  constexpr int kFilesBetweenSafePoints = 256;
  for_each_process_slowly([&](Process& process) {
    Ref<Process> held = Ref<Process>::upgrade(&process);
    for (int next = 0; held; yield_point()) {
      Borrowed<Task> task = process.any_thread();
      Borrowed<FdTable> table = task ? task->fd_table.borrow() : nullptr;
      for (int count = 0; count < kFilesBetweenSafePoints; count++) {
        std::optional<int> fd = table ? table->next_open(next) : std::nullopt;
        if (!fd) return;
        Result<Borrowed<File>> file = table->get(*fd);
        Borrowed<Socket> socket = file ? (*file)->as<Socket>() : nullptr;
        if (socket && is_wanted(socket->family())) add(socket->sock());
        next = *fd + 1;
      }
    }
  });
}
