#include "fs/9p/node.hh"

#include "fs/9p/directory.hh"
#include "fs/9p/file.hh"
#include "fs/9p/other_nodes.hh"
#include "fs/9p/superblock.hh"

namespace p9 {

Node& node_of(Inode& inode) {
  switch (inode.type()) {
    case S_IFREG: return static_cast<HostFile&>(inode);
    case S_IFDIR: return static_cast<HostDirectory&>(inode);
    case S_IFLNK: return static_cast<HostLink&>(inode);
    default: return static_cast<HostSpecial&>(inode);
  }
}

Node::~Node() {
  if (entered_in) {
    Holding locked(share_of(inode).tree_lock);
    share_of(inode).release_number(*this);
  }
  while (Route* route = routes_.pop_front()) delete route;
}

Node::Route* Node::find_route(const Dentry& name) const {
  for (Route& route : routes_) {
    if (route.name == &name) return &route;
  }
  return nullptr;
}

Result<> Node::set_route(const Dentry& name, Ref<Fid> fid) {
  Route* route = find_route(name);
  if (route) routes_.remove(route);
  if (!route) route = TRY(or_no_memory(new Route));
  route->name = &name;
  route->fid = std::move(fid);
  routes_.push_front(route);
  return {};
}

void Node::drop_route(const Dentry& name) {
  if (Route* route = find_route(name)) routes_.remove(route), delete route;
}

Ref<Fid> Node::route_by(const Dentry& name) const {
  Route* route = find_route(name);
  return route ? route->fid : nullptr;
}

Ref<Fid> Node::nth_fid(size_t skipped) const {
  Holding locked(share_of(inode).tree_lock);
  for (Route& route : routes_) {
    if (skipped-- == 0) return route.fid;
  }
  return nullptr;
}

Ref<Fid> Node::any_fid() const { return nth_fid(0); }

Result<Ref<Fid>> Node::sure_fid() const {
  for (size_t tried = 0; Ref<Fid> fid = nth_fid(tried); tried++) {
    if (Inquiry::covers(confirmed_at()) && confirmed_fid_.load() == fid.get()) return fid;
    Result<Attributes> found = fid->get_attributes();
    if (found && is_described_by(*found)) return fid;
    if (!found && found.error() != ENOENT && found.error() != ENOTDIR) return Error(found.error());
  }
  return Error(ESTALE);
}

void Node::note_unlinked() {
  doubt();
  i64 links = inode.counters.count(InodeCounters::kLinks);
  bool was_last = inode.is_directory() || links <= 1;
  inode.add_links(was_last ? -links : -1);
  if (!was_last) return;
  is_orphan_ = true;
  share_of(inode).release_number(*this);
}

bool Node::is_described_by(const Attributes& attributes) const {
  return attributes.qid.number == inode.number() && (attributes.mode & S_IFMT) == inode.type();
}

Result<> Node::adopt_contents(const Attributes&, bool, Occasion) { return {}; }

// Returns whether the time of change is as it was.
Result<bool> Node::adopt(const Attributes& found, Nanoseconds asked, Occasion occasion) {
  if (!is_described_by(found)) return Error(ESTALE);
  Timestamp modified = found.modified.stamp(), changed = found.changed.stamp();
  bool is_same = changed == changed_;
  TRY(adopt_contents(found, !is_same || modified != modified_ || found.size != reported_size_,
                     occasion));
  modified_ = modified, changed_ = changed;
  reported_mode_ = found.mode;
  reported_size_ = std::min<u64>(found.size, INT64_MAX);

  inode.apply({found.mode & 07777, found.user, found.group, found.accessed.stamp(), modified});
  inode.counters.set_time_of_change(changed);
  auto set_count = [this](InodeCounters::Group group, u64 count) {
    constexpr u64 kMost = UINT32_MAX;  // the counters hold a little more
    i64 difference = static_cast<i64>(std::min(count, kMost)) - inode.counters.count(group);
    if (difference) inode.counters.add(group, difference);
  };
  constexpr u64 kBlocksPerPage = kPageSize / 512;
  set_count(InodeCounters::kLinks, found.links);
  set_count(InodeCounters::kContents,
            found.blocks / kBlocksPerPage + (found.blocks % kBlocksPerPage != 0));
  if (found.links == 0 && occasion == Occasion::kOpenFile) is_orphan_ = true;
  examined_at_ = asked;
  return is_same;
}

Result<> Node::begin(const Attributes& attributes, Nanoseconds asked) {
  Holding locked(mutex);
  TRY(adopt(attributes, asked, Occasion::kLookup));
  confirmed_at_ = asked;
  return {};
}

// The mutex keeps the guest's own writes from overtaking the answer.
Result<bool> Node::examine(Fid& fid, Occasion occasion) {
  settle();
  Nanoseconds asked = monotonic_now();
  bool is_same = TRY(adopt(TRY(fid.get_attributes()), asked, occasion));
  if (occasion == Occasion::kLookup) confirmed_fid_ = &fid, confirmed_at_ = asked;
  return is_same;
}

Result<bool> Node::confirm_unchanged(Fid& fid) {
  Holding locked(mutex);
  return is_orphan() ? Error(ESTALE) : examine(fid, Occasion::kLookup);
}

// A file that can no longer be reached keeps the attributes that it had.
Result<> Node::refresh() {
  Holding locked(mutex);
  Ref<Fid> fid = open_fid();
  for (size_t tried = 0; !is_orphan() && (fid || (fid = nth_fid(tried++))); fid = nullptr) {
    int error = examine(*fid, Occasion::kOpenFile).error();
    if (!error || error == ENOMEM) return Error(error);
  }
  return {};
}

Result<> Node::require_attributes(bool may_be_recent) const {
  Nanoseconds asked = examined_at_.load();
  Inquiry::Question question = {&inode, Inquiry::kAttributes};
  if (is_orphan() || Inquiry::covers(asked) || (may_be_recent && is_recent(asked)) ||
      Inquiry::answer_to(question)) {
    return {};
  }
  return Inquiry::ask(question, [held = Ref<Inode>(inode)]() -> Result<bool> {
    TRY(node_of(*held).refresh());
    return true;
  });
}

Result<> Node::change(const AttributeChange& change) {
  NewAttributes wanted;
  auto word = [&](u32 value, u32 bit) {
    wanted.valid = wanted.valid | (value == AttributeChange::kSame ? 0 : bit);
    return value;
  };
  auto time = [&](Timestamp value, u32 bit, u32 is_given) {
    if (value == AttributeChange::kSameTime) return Time();
    wanted.valid = wanted.valid | bit | (value == AttributeChange::kNow ? 0 : is_given);
    return Time::of(value);
  };
  wanted.mode = word(change.permissions, NewAttributes::kMode);
  wanted.user = word(change.user, NewAttributes::kUser);
  wanted.group = word(change.group, NewAttributes::kGroup);
  wanted.accessed =
      time(change.accessed, NewAttributes::kAccessed, NewAttributes::kAccessedIsGiven);
  wanted.modified =
      time(change.modified, NewAttributes::kModified, NewAttributes::kModifiedIsGiven);

  Holding locked(mutex);
  settle();
  if (!is_orphan()) TRY(TRY(sure_fid())->set_attributes(wanted));
  inode.apply(change);
  reported_mode_ = inode.mode();
  doubt();
  return {};
}

}  // namespace p9
