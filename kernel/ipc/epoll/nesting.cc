// Epolls that watch epolls. An event climbs every path that leads up from its file, perhaps in an
// interrupt. Linux's limits on the length and the number of those paths bound the stack and the
// time that it takes.
#include "kernel/ipc/epoll/epoll.hh"

namespace {

// How many paths may lead up from a file through 1, 2, ... epolls.
constexpr std::array<u32, 5> kMostPaths = {UINT32_MAX, 500, 100, 50, 10};
constexpr unsigned kLongestChain = kMostPaths.size();

// Held to make one epoll watch another. It guards `walks`, and what a walk notes in each epoll.
constinit SpinLock nesting_lock;
constinit u64 walks = 0;

// Counts the paths up from `file` by their length, and stops when there are too many.
[[gnu::noinline]] bool count_paths(File& file, unsigned length, std::span<u32> paths) {
  bool is_top = true, are_few = true;
  file.for_each_watching_file([&](File& outer) {
    is_top = false;
    are_few = are_few && length < kLongestChain && count_paths(outer, length + 1, paths);
  });
  return is_top && length ? ++paths[length - 1] <= kMostPaths[length - 1] : are_few;
}

[[gnu::noinline]] bool has_few_paths(File& file) {
  std::array<u32, kLongestChain> paths{};
  return count_paths(file, 0, paths);
}

}  // namespace

// These two count the epolls in the longest chain that starts here. One that reaches `top` would be
// a loop, and counts as too long.
[[gnu::noinline]] unsigned Epoll::chain_below(Walk walk, const Epoll& top) {
  if (this == &top) return kLongestChain;
  if (!visit(walk)) return chain_;
  chain_ = 1;
  for_each_item([&](EpollItem& item) {
    if (Epoll* inner = item.file.as<Epoll>())
      chain_ = std::max(chain_, 1 + inner->chain_below(walk, top));
  });
  return chain_;
}

[[gnu::noinline]] unsigned Epoll::chain_above(Walk walk) {
  if (!visit(walk)) return chain_;
  chain_ = 1;
  for_each_watching_file([&](File& outer) {
    chain_ = std::max(chain_, 1 + static_cast<Epoll&>(outer).chain_above(walk));
  });
  return chain_;
}

[[gnu::noinline]] bool Epoll::has_few_paths_below(Walk walk) {
  if (!visit(walk)) return true;
  bool are_few = true;
  for_each_item([&](EpollItem& item) {
    Epoll* inner = item.file.as<Epoll>();
    are_few = are_few && (inner ? inner->has_few_paths_below(walk) : has_few_paths(item.file));
  });
  return are_few;
}

[[gnu::noinline]] bool Epoll::has_few_paths_from(File& file) {
  Epoll* inner = file.as<Epoll>();
  return inner ? inner->has_few_paths_below(++walks) : has_few_paths(file);
}

[[gnu::noinline]] Result<> Epoll::nest(Epoll& inner, int fd, const epoll_event& event) {
  Holding holding(nesting_lock);
  unsigned below = inner.chain_below(++walks, *this);
  if (below + chain_above(++walks) > kLongestChain) return Error(ELOOP);
  return control(EPOLL_CTL_ADD, inner, fd, event);
}
