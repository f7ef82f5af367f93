// Epolls that watch epolls. An event climbs every path that leads up from its file, perhaps in an
// interrupt. Linux's limits on the length and the number of those paths bound the stack and the
// time that it takes.
#include "kernel/ipc/epoll/epoll.hh"
#include "kernel/sched/mutex.hh"

namespace {

// How many paths may lead up from a file through 1, 2, ... epolls.
constexpr std::array<u32, 5> kMostPaths = {UINT32_MAX, 500, 100, 50, 10};
constexpr unsigned kLongestChain = kMostPaths.size();

// The number of the last walk. Its lock is held to make one epoll watch another, and also guards
// what a walk notes in each epoll.
constinit Guarded<u64, Mutex> walks;

// Counts the paths up from `file` by their length, and stops when there are too many.
bool count_paths(File& file, unsigned length, std::span<u32> paths) {
  bool is_top = true, are_few = true;
  file.for_each_watching_file([&](File& outer) {
    is_top = false;
    are_few = are_few && length < kLongestChain && count_paths(outer, length + 1, paths);
  });
  return is_top && length ? ++paths[length - 1] <= kMostPaths[length - 1] : are_few;
}

}  // namespace

[[gnu::noinline]] bool Epoll::has_few_paths(File& target) {
  std::array<u32, kLongestChain> paths{};
  return count_paths(target, 0, paths);
}

// These two count the epolls in the longest chain that starts here. One that reaches `top` would be
// a loop, and counts as too long.
unsigned Epoll::chain_below(Walk walk, const Epoll& top) {
  if (this == &top) return kLongestChain;
  if (!visit(walk)) return chain_;
  chain_ = 1;
  for_each_item([&](ItemCopy& item) {
    if (Epoll* inner = of(*item.file)) chain_ = std::max(chain_, 1 + inner->chain_below(walk, top));
  });
  return chain_;
}

unsigned Epoll::chain_above(Walk walk, File& own) {
  if (!visit(walk)) return chain_;
  chain_ = 1;
  own.for_each_watching_file(
      [&](File& outer) { chain_ = std::max(chain_, 1 + of(outer)->chain_above(walk, outer)); });
  return chain_;
}

bool Epoll::has_few_paths_below(Walk walk) {
  if (!visit(walk)) return true;
  bool are_few = true;
  for_each_item([&](ItemCopy& item) {
    Epoll* inner = of(*item.file);
    are_few = are_few && (inner ? inner->has_few_paths_below(walk) : has_few_paths(*item.file));
  });
  return are_few;
}

// While its paths are counted, the new item is in place but wants no events.
[[gnu::noinline]] Result<> Epoll::nest(File& inner, int fd, const epoll_event& event) {
  auto walk = walks.lock();
  unsigned below = of(inner)->chain_below(++*walk, *this);
  if (below + chain_above(++*walk, *file_.load(relaxed)) > kLongestChain) return Error(ELOOP);
  TRY(control(EPOLL_CTL_ADD, inner, fd, {}));
  bool fits = of(inner)->has_few_paths_below(++*walk);
  // This fails only if another thread has deleted the item already.
  static_cast<void>(control(fits ? EPOLL_CTL_MOD : EPOLL_CTL_DEL, inner, fd, event));
  return fits ? Result<>() : Error(EINVAL);
}
