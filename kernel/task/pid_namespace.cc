#include "kernel/task/pid_namespace.hh"

PidNamespace::PidNamespace(PidNamespace* outer)
    : Namespace(allocate_inode_number()),
      outer_(outer ? Ref(*outer) : nullptr),
      depth_(outer ? outer->depth_ + 1 : 1) {}

Result<Ref<Namespace>> PidNamespace::create(PidNamespace* outer) {
  constexpr unsigned kDeepest = 32;
  if (outer && outer->depth_ == kDeepest) return Error(ENOSPC);
  return or_no_memory(Ref<Namespace>::adopt(new PidNamespace(outer)));
}

bool PidNamespace::is_within(const PidNamespace* inner, const PidNamespace* outer) {
  if (!outer) return true;
  while (inner && inner != outer) inner = inner->outer();
  return inner;
}

[[gnu::noinline]] int PidNamespace::to_local(int id) const {
  if (id <= 0 || !is_within(static_cast<PidNamespace*>(home_of_id(id).get()), this)) return 0;
  return id == init_id_.load(relaxed) ? 1 : id;
}

[[gnu::noinline]] int PidNamespace::from_local(int id) const {
  if (id <= 0) return id;
  int meant = id == 1 ? init_id_.load(relaxed) : id;
  return to_local(meant) == id ? meant : kPidLimit;
}

Borrowed<Process> PidNamespace::init() const { return find_process(from_local(1)); }

Result<> PidNamespace::admit(Task& child, const Process& parent) {
  if (is_closed.load()) return Error(ENOMEM);
  Process& process = child.process();
  process.id.set_home(*this);
  process.pid_namespace = this;
  child.local_tid = process.local_pid = has_had_init() ? process.pid() : 1;
  if (has_had_init() && parent.pid_namespace != this && !has_visitors.load()) has_visitors = true;
  return {};
}

// Until then only one task can have it for its children, and that one has no other threads in it.
void PidNamespace::publish(const Process& child) {
  if (child.local_pid == 1) init_id_.store(child.pid(), relaxed);
}
