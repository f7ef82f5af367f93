#include "kernel/net/inet/census.hh"

#include "kernel/net/inet/inet_port.hh"
#include "kernel/net/unix/unix_port.hh"
#include "kernel/task/task.hh"

namespace {

// One census is taken at a time. It marks each port that it has visited with its number.
Guarded<u32> last_census;

struct Census {
  void count(Port& port) const {
    if (std::exchange(port.last_census, number) == number) return;
    if (port.state == Port::State::kClosed) return;
    visit(port, context);
    if (port.state != Port::State::kListening) return;
    port.for_each_pending([&](Port& connection) {
      if (std::exchange(connection.last_census, number) != number) visit(connection, context);
    });
  }

  void count_open_in(const FdTable& table) const {
    for (std::optional<int> fd = table.next_open(0); fd; fd = table.next_open(*fd + 1)) {
      Result<Borrowed<File>> file = table.get(*fd);
      Socket* socket = file ? (*file)->as<Socket>() : nullptr;
      if (socket && is_wanted(socket->family())) count(socket->port());
    }
  }

  bool is_wanted(int family) const {
    return domain == Domain::kUnix ? family == AF_UNIX : family == AF_INET || family == AF_INET6;
  }

  Domain domain;
  u32 number;
  void (*visit)(Port&, void*);
  void* context;
};

}  // namespace

void for_each_port(Domain domain, void (*visit)(Port&, void*), void* context) {
  auto number = last_census.lock();
  Census census = {domain, ++*number, visit, context};
  if (domain == Domain::kInternet) {
    InetPort::for_each_bound([&](InetPort& port) { census.count(port); });
  } else {
    for_each_port_in_flight(
        [](Port& port, void* census) { static_cast<Census*>(census)->count(port); }, &census);
  }
  for_each_process([&](Process& process) {
    Borrowed<Task> task = process.any_thread();
    if (FdTable* table = task ? task->fd_table.get() : nullptr) census.count_open_in(*table);
  });
}
