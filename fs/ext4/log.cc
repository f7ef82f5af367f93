#include "fs/ext4/log.hh"

namespace ext4 {

Result<Term*> Term::create(Node& directory, const Name& name, Node& child, int count) {
  std::string_view text = name.text();
  void* memory = TRY(or_no_memory(allocate_bytes(sizeof(Term) + text.size())));
  auto* term = ::new (memory) Term{{}, directory, child, count, static_cast<u8>(text.size())};
  text.copy(reinterpret_cast<char*>(term + 1), text.size());
  return term;
}

// The flag is set under the lock, so that whoever finds it set knows that the node is in a log.
void Log::add_changed(Node& node) {
  Core& core = cores_[this_core()];
  Holding locked(core.lock);
  bool was_empty = core.is_empty.exchange(false);
  if (node.is_changed.exchange(true)) return core.is_empty.store(was_empty, relaxed);
  core.changes.changed.push_back(&node);
}

bool Log::add_released(Node& node) {
  constexpr unsigned kMostReleases = 2048;
  Core& core = cores_[this_core()];
  Holding locked(core.lock);
  core.changes.released.push_back(&node);
  core.is_empty.store(false, relaxed);
  return ++core.releases == kMostReleases || is_closed.load(relaxed);
}

bool Log::is_empty() const {
  return std::ranges::all_of(cores_, [](const Core& core) { return core.is_empty.load(); });
}

void Log::take_all(Changes& taken) {
  for (Core& core : cores_) core.lock.lock();
  for (Core& core : cores_) {
    taken.terms.take_all_from(core.changes.terms);
    taken.changed.take_all_from(core.changes.changed);
    taken.released.take_all_from(core.changes.released);
    core.releases = 0;
    core.is_empty.store(true, relaxed);
    core.lock.unlock();
  }
}

}  // namespace ext4
