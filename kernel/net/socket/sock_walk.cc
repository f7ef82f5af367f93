#include "kernel/net/socket/sock_walk.hh"

#include "kernel/net/inet/inet_sock.hh"
#include "kernel/net/unix/unix_sock.hh"
#include "kernel/task/task.hh"

namespace {

// One census is taken at a time. It ip each port that it has visited with its number.
Guarded<u32> last_census;

struct Census {
  void count(Sock& sock) const {
    if (std::exchange(sock.last_census, number) == number) return;
    if (sock.state == Sock::State::kClosed) return;
    visit(sock, context);
    if (sock.state != Sock::State::kListening) return;
    sock.for_each_pending([&](Sock& connection) {
      if (std::exchange(connection.last_census, number) != number) visit(connection, context);
    });
  }

  void count_open_in(const FdTable& table) const {
    for (std::optional<int> fd = table.next_open(0); fd; fd = table.next_open(*fd + 1)) {
      Result<Borrowed<File>> file = table.get(*fd);
      Socket* socket = file ? (*file)->as<Socket>() : nullptr;
      if (socket && is_wanted(socket->family())) count(socket->sock());
    }
  }

  bool is_wanted(int family) const {
    return domain == Domain::kUnix ? family == AF_UNIX : family == AF_INET || family == AF_INET6;
  }

  Domain domain;
  u32 number;
  void (*visit)(Sock&, void*);
  void* context;
};

}  // namespace

void for_each_port(Domain domain, void (*visit)(Sock&, void*), void* context) {
  auto number = last_census.lock();
  Census census = {domain, ++*number, visit, context};
  if (domain == Domain::kInternet) {
    InetSock::for_each_bound([&](InetSock& sock) { census.count(sock); });
  } else {
    for_each_port_in_flight(
        [](Sock& sock, void* census) { static_cast<Census*>(census)->count(sock); }, &census);
  }
  for_each_process([&](Process& process) {
    Borrowed<Task> task = process.any_thread();
    if (FdTable* table = task ? task->fd_table.get() : nullptr) census.count_open_in(*table);
  });
}
