// The names of Unix sockets: paths in the file system, and abstract names, which are kept here in a
// hash table. Looking either up writes nothing.
#include <linux/un.h>

#include "fs/names/socket_node.hh"
#include "kernel/net/unix/unix_sock.hh"
#include "kernel/random/random.hh"
#include "kernel/task/task.hh"

namespace {

constexpr size_t kPathOffset = offsetof(sockaddr_un, sun_path);

struct alignas(kCacheLine) Bucket {
  SpinLock lock;
  std::atomic<UnixSock*> first;
};
constexpr unsigned kBucketBits = 12;
std::array<Bucket, 1 << kBucketBits> buckets;

Bucket& bucket_for(std::span<const u8> name) {
  u64 hash = 0;
  for (u8 byte : name) hash = hash * 131 + byte;
  return buckets[hash_word(hash, kBucketBits)];
}

bool asks_for_any_name(const SocketAddress& address) {
  return address.bytes().size() == kPathOffset && address.family() == AF_UNIX;
}

// The path in an address, which is empty if the name is abstract.
Result<std::string_view> path_in(const SocketAddress& address) {
  TRY(UnixSock::check_address(address));
  std::span<const u8> bytes = address.bytes();
  std::string_view text(reinterpret_cast<const char*>(&bytes[kPathOffset]),
                        bytes.size() - kPathOffset);
  return text.substr(0, text.find('\0'));
}

PathWalk callers_walk() { return {current_task().fs(), current_task().credentials()}; }

// Linux finds out that a socket has a name only after it has looked at the new path.
Error refuse_second_name(std::string_view path) {
  int error = path.empty() ? 0 : check_socket_path(callers_walk(), path).error();
  return Error(error == EEXIST ? EADDRINUSE : error ?: EINVAL);
}

}  // namespace

// Each type of socket has abstract names of its own.
UnixSock* UnixSock::find_abstract(std::span<const u8> name, int type) {
  // Acquire: these pair with claim_abstract_name() and unbind().
  UnixSock* sock = bucket_for(name).first.load(acquire);
  while (sock && !(sock->type == type && std::ranges::equal(sock->name_.bytes(), name))) {
    sock = sock->next_abstract_.load(acquire);
  }
  return sock;
}

Result<> UnixSock::check_address(const SocketAddress& address) {
  size_t size = address.bytes().size();
  bool is_valid = address.family() == AF_UNIX && size > kPathOffset && size <= sizeof(sockaddr_un);
  return is_valid ? Result<>() : Error(EINVAL);
}

Result<Borrowed<UnixSock>> UnixSock::find(const SocketAddress& address, int type) {
  std::string_view path = TRY(path_in(address));
  // Acquire: pairs with the making of the node.
  UnixSock* sock = path.empty()
                       ? find_abstract(address.bytes(), type)
                       : static_cast<UnixSock*>(
                             TRY(find_socket_node(callers_walk(), path))->endpoint.load(acquire));
  if (!sock) return Error(ECONNREFUSED);
  if (sock->type != type) return Error(EPROTOTYPE);
  return Borrowed(sock);
}

Result<> UnixSock::claim_abstract_name() {
  Bucket& bucket = bucket_for(name_.bytes());
  Holding holding(bucket.lock);
  if (find_abstract(name_.bytes(), type)) return Error(EADDRINUSE);
  abstract_ = true;
  next_abstract_.store(bucket.first.load(relaxed), relaxed);
  bucket.first.store(this, release);
  return {};
}

Result<> UnixSock::check_bind(const SocketAddress& address) const {
  if (asks_for_any_name(address)) return {};
  std::string_view path = TRY(path_in(address));
  if (naming_) return refuse_second_name(path);
  return path.empty() && find_abstract(address.bytes(), type) ? Error(EADDRINUSE) : Result<>();
}

Result<> UnixSock::bind(const SocketAddress& address) {
  if (asks_for_any_name(address)) return bind_automatically();
  std::string_view path = TRY(path_in(address));
  if (naming_.exchange(true)) return refuse_second_name(path);
  AtExit give_up([&] { naming_ = false; });

  if (path.empty()) {
    name_ = address;
    TRY(claim_abstract_name());
  } else {
    u8 terminated[sizeof(sockaddr_un) + 1] = {};
    copy_bytes(terminated, address.bytes().data(), kPathOffset + path.size());
    name_.assign({terminated, kPathOffset + path.size() + 1});
    Result<PathRef> node = create_socket_node(callers_walk(), path, *this);
    if (!node) return Error(node.error() == EEXIST ? EADDRINUSE : node.error());
    node_ = node.take();
  }
  give_up.dismiss();
  named_.store(true, release);
  return {};
}

Result<> UnixSock::bind_automatically() {
  constexpr int kMostTries = 256;
  for (int tries = 0; !naming_; tries++) {
    if (tries == kMostTries) return Error(ENOSPC);
    FixedText<8> text;  // the family, a zero byte and five digits
    text.print("%c%c%c%05x", AF_UNIX, 0, 0, static_cast<unsigned>(random_word() & 0xfffff));
    SocketAddress address;
    address.assign({reinterpret_cast<const u8*>(text.view().data()), text.view().size()});
    if (bind(address)) break;
  }
  return {};
}

void UnixSock::unbind() {
  leave_listener();
  if (node_) static_cast<SpecialNode&>(*node_.get().inode).endpoint.store(nullptr, release);
  if (!abstract_) return;
  Bucket& bucket = bucket_for(name_.bytes());
  Holding holding(bucket.lock);
  std::atomic<UnixSock*>* link = &bucket.first;
  while (link->load(relaxed) != this) link = &link->load(relaxed)->next_abstract_;
  link->store(next_abstract_.load(relaxed), release);
}
