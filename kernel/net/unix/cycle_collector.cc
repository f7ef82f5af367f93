// Finds Unix sockets that are open only because they are in flight to one another.
//
// Parcels that carry such sockets are on one list, under one lock; other parcels never meet it.
// While the list is not empty, a timer goes through it. A socket is alive if it has a reference
// from outside the list, or if it is in a parcel that waits at a live socket. The rest have their
// input discarded, and ordinary reference counting then closes them. RLIMIT_NOFILE bounds what each
// user can put on the list.
#include "kernel/net/unix/unix_socket.hh"
#include "kernel/task/task.hh"
#include "kernel/time/timer.hh"

namespace {

UnixSocket* as_unix_socket(const Ref<File>& file) {
  Socket* socket = file->as<Socket>();
  return socket && socket->family() == AF_UNIX ? static_cast<UnixSocket*>(socket) : nullptr;
}

}  // namespace

class CycleCollector final : Timer {
 public:
  void add(Parcel& parcel) {
    if (Holding holding(lock); true) {
      parcels.push_back(&parcel);
      if (std::exchange(running_, true)) return;
    }
    cancel();  // waits for the last run to return
    start(monotonic_now() + kPeriod);
  }

  void for_each_port(void (*visit)(Sock&, void*), void* context) {
    Holding holding(lock);
    for_each_socket([&](UnixSocket& socket, auto&) { visit(socket.sock(), context); });
  }

  SpinLock lock;
  List<Parcel, &Parcel::flight_link_> parcels;

 private:
  static constexpr Nanoseconds kPeriod = 50 * kMillisecond;

  Nanoseconds fire(Nanoseconds now) override {
    UnixSock* dead;
    bool again;
    if (Holding holding(lock); true) {
      dead = find_dead();
      again = running_ = !parcels.empty();
    }
    for (; dead; dead = dead->trace.next) {
      dead->discard_input();
      dead->refuse_waiting_connections();
    }
    // A long list must not take over the core.
    return again ? now + kPeriod + 20 * (monotonic_now() - now) : kForever;
  }

  static void for_each_socket(Parcel& parcel, auto visit) {
    for (const Ref<File>& file : parcel.files) {
      if (UnixSocket* socket = as_unix_socket(file)) visit(*socket, socket->sock().trace);
    }
  }
  void for_each_socket(auto visit) {
    for (Parcel& parcel : parcels) for_each_socket(parcel, visit);
  }

  // Returns a chain of borrowed ports. Every trace's count is zero before and after.
  UnixSock* find_dead() {
    for_each_socket([](UnixSocket&, auto& trace) { trace.references++, trace.parcels = nullptr; });
    for_each_socket([](UnixSocket& socket, auto& trace) {
      if (socket.eager_count() > trace.references) trace.references = 0;
    });

    // From here on a socket is in doubt if its count is not zero.
    Parcel* reachable = nullptr;
    for (Parcel& parcel : parcels) {
      auto& trace = static_cast<UnixSock&>(*parcel.destination_).holder().trace;
      parcel.next_for_holder_ =
          std::exchange(trace.references ? trace.parcels : reachable, &parcel);
    }
    while (reachable) {
      for_each_socket(*std::exchange(reachable, reachable->next_for_holder_), [&](UnixSocket&,
                                                                                  auto& trace) {
        trace.references = 0;
        while (Parcel* parcel = trace.parcels) {
          trace.parcels = std::exchange(parcel->next_for_holder_, std::exchange(reachable, parcel));
        }
      });
    }

    UnixSock* dead = nullptr;
    for_each_socket([&](UnixSocket& socket, auto& trace) {
      if (std::exchange(trace.references, 0)) trace.next = std::exchange(dead, &socket.sock());
    });
    // A parcel can also arrive just as its destination closes.
    for (Parcel& parcel : parcels) {
      auto& sock = static_cast<UnixSock&>(*parcel.destination_);
      if (!dead && sock.state == Sock::State::kClosed && sock.has_input()) {
        sock.trace.next = std::exchange(dead, &sock);
      }
    }
    return dead;
  }

  bool running_ = false;
};

static constinit CycleCollector collector;

void for_each_port_in_flight(void (*visit)(Sock&, void*), void* context) {
  collector.for_each_port(visit, context);
}

Result<> Parcel::address_to(UnixSock& sock) {
  const Task& task = current_task();
  if (has_files() && !task.credentials().privileged()) {
    UserAccount& account = *task.credentials().account;
    if (account.exceeds(UserAccount::kFilesInFlight, task.process().limit(RLIMIT_NOFILE)))
      return Error(ETOOMANYREFS);
    account.add(UserAccount::kFilesInFlight, files.size());
    account_ = Ref(account);
  }
  if (std::ranges::none_of(files, as_unix_socket) || !sock.try_ref()) return {};
  destination_ = Ref<Refcounted>::adopt(&sock);
  collector.add(*this);
  return {};
}

Parcel::Files Parcel::take_files() {
  if (account_) std::exchange(account_, nullptr)->add(UserAccount::kFilesInFlight, -files.size());
  if (destination_) {
    Holding holding(collector.lock);
    collector.parcels.remove(this);
    destination_ = nullptr;
  }
  return std::move(files);
}

Parcel::Files Parcel::copy_files() {
  Result<Files> copies = Files::create(files.size());
  if (!copies) return {};
  Holding holding(collector.lock);
  std::ranges::copy(files, copies->begin());
  return copies.take();
}
