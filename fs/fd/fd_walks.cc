// What goes through a whole table of descriptors: copying it, and closing them.
#include "fs/fd/fd_table.hh"
#include "kernel/sched/pacer.hh"

// Calls visit(Group&, first descriptor) for the groups that hold these, unless they are unused.
void FdTable::for_each_group(auto visit, unsigned first, unsigned last) const {
  for (unsigned index = first / kGroupSlots;
       index < group_count_.load(relaxed) && index <= last / kGroupSlots; index++) {
    Group* group = group_of(index * kGroupSlots);
    if (group && group->use.load() != Group::kUnused) visit(*group, index * kGroupSlots);
  }
}

// Calls visit(Place) for the first slot of each block that has a claim other than zero, which most
// have not. Returns whether any slot was taken. Beyond the first group, it has safe points.
bool FdTable::walk_group(Group& group, unsigned first_fd, auto visit) {
  u64 all = 0;
  for (unsigned page = 0; page < group.page_count.load(acquire); page++) {  // pairs with extend()
    Slot* slots = group.pages[page].load(acquire);
    if (!slots) continue;
    for (unsigned at = 0; at < kPageSlots; at += kBlockSlots) {
      u64 any = 0;
#pragma GCC unroll 8
      for (unsigned i = 0; i < kBlockSlots; i++) any |= slots[at + i].claim.load(relaxed);
      all |= any;
      if (any) visit(Place{&group, &slots[at], first_fd + page * kPageSlots + at});
    }
    if (first_fd > 0) yield_point();
  }
  return !is_vacancy(all);
}

// Turns a visitor of slots into one of blocks.
auto FdTable::each_slot(auto visit) {
  return [visit](Place place) {
    for (Slot* end = place.slot + kBlockSlots; place.slot != end; place.slot++, place.fd++)
      visit(place);
  };
}

void FdTable::for_each_block(auto visit, auto... bounds) const {
  for_each_group(
      [&](Group& group, unsigned first_fd) {
        if (!walk_group(group, first_fd, visit) && first_fd > 0) group.review_use();
      },
      bounds...);
}

// Spares later walks a group whose descriptors have all been closed. A claim that comes meanwhile
// is either seen here, or sees the review and ends it.
[[gnu::noinline]] void FdTable::Group::review_use() {
  u64 review = unique_number();
  use.store(review);
  bool is_used = walk_group(*this, 0, [](Place) {});
  use.compare_exchange_strong(review, is_used ? kInUse : kUnused);
}

// It leaves zeros, so that the page need not be cleared for its next use.
void FdTable::close_for_ever(u64 table_id, Slot& slot) {
  u64 word = slot.word.load(relaxed);
  slot.word.store(0, relaxed);
  slot.claim.store(0, relaxed);
  slot.history.store(0, relaxed);
  if (word) drop(table_id, *file_in(word), slot.take_holder(word));
}

[[gnu::flatten]] void FdTable::expire() {
  walk_group(first_, 0, each_slot([id = id_](Place place) { close_for_ever(id, *place.slot); }));
  if (!is_large()) return;
  Groups* groups = groups_.exchange(nullptr);
  groups->table_id = id_;
  groups->queue();
}

void FdTable::Groups::run() {
  for (Group* group : *this) {
    if (!group) continue;
    walk_group(*group, kGroupSlots,
               each_slot([this](Place place) { close_for_ever(table_id, *place.slot); }));
  }
  await_grace_period();  // for those who have borrowed the table
  for (Group* group : *this) {
    if (group) delete group, yield_point();
  }
  free_object(this);
}

// Another thread may have closed any of them meanwhile.
void FdTable::close_range(unsigned first, unsigned last, bool only_on_exec) {
  auto visit = [=, this](Place place) {
    if (place.fd >= first && place.fd <= last)
      static_cast<void>(only_on_exec ? set_close_on_exec(place.fd, true) : close(place.fd));
  };
  for_each_block(each_slot(visit), first, last);
}

void FdTable::close_on_exec() {
  for_each_block(each_slot([this](Place place) {
    if (place.slot->word.load(relaxed) & kCloseOnExec) static_cast<void>(close(place.fd));
  }));
}

[[gnu::noinline, gnu::flatten]] void FdTable::begin_sharing() {
  for (unsigned index = 0; index < group_count_.load(relaxed); index++) {
    Group* group = group_of(index * kGroupSlots);
    if (!group || !(group->inheritable = new InheritableMarks)) continue;
    walk_group(*group, index * kGroupSlots, each_slot([](Place place) {
      u64 word = place.slot->word.load(relaxed);
      if (word && !(word & kCloseOnExec)) place.note_inheritable();
    }));
  }
  shared_ = true;
}

// Counts a child in this table's share of the slot's file, and makes that share if there is none.
// Null if the file is better counted by itself.
FileShare* FdTable::share_for_child(Slot& slot, u64 word) const {
  File& file = *file_in(word);
  FileShare* share = word & kInShare ? slot.share.load(acquire) : nullptr;  // pairs with below
  if (share && share->is_of(id_, file) && share->try_ref()) return share;
  if (!file.is_often_inherited()) return nullptr;

  Ref<File> counted = Ref<File>::upgrade(&file);
  if (!counted || !(share = new FileShare(id_, file))) return nullptr;
  static_cast<void>(counted.leak());
  Refcounted* replaced = nullptr;
  if (file_in(word = lock(slot)) == &file) {
    replaced = &slot.take_holder(word);
    share->ref();
    slot.share.store(share, release);
  }
  if (word) slot.word.store(word | (replaced ? kInShare : 0), release);
  if (replaced) replaced->unref();
  return share;
}

// A new table, which nobody else can see yet.
class FdTable::Copy : ::Pinned {
 public:
  Copy(const FdTable& source, Ref<FdTable> table) : source_(source), table_(std::move(table)) {}

  // Takes so many descriptors of one page, but not those whose words have one of these flags.
  void add(Place first, unsigned count, u64 unwanted) {
    Slot *from = first.slot, *end = first.slot + count;
    auto is_wanted = [=](u64 word) { return word && !(word & unwanted); };
    while (!is_wanted(from->word.load(relaxed))) {
      if (++from == end) return;
    }
    Slot* to = find_slot(first.fd + (from - first.slot));
    for (; to && from != end; from++, to++) {
      u64 word = from->word.load(acquire);  // pairs with fill()
      if (!is_wanted(word)) continue;
      if (File& file = *file_in(word); file.scalable()) [[likely]] {
        file.ref_scalable();
        assign(*to, word & ~kLocked);
      } else {
        add_eager(*from, word, *to);
      }
    }
  }

  Result<Ref<FdTable>> finish() {
    if (is_short_of_memory_) return Error(ENOMEM);
    return std::move(table_);
  }

 private:
  Slot* find_slot(unsigned fd) {
    Result<Place> place = table_->find_or_extend(fd);
    if (!place) is_short_of_memory_ = true;
    return place->slot;
  }
  static void assign(Slot& slot, u64 word) {
    slot.claim.store(kAssigned, relaxed);
    slot.word.store(word, relaxed);
  }
  [[gnu::noinline]] void add_eager(Slot& from, u64 word, Slot& to) {
    FileShare* share = source_.share_for_child(from, word);
    if (!share && !file_in(word)->inherit().leak()) return;
    to.share.store(share, relaxed);
    assign(to, (word & ~(kLocked | kInShare)) | (share ? kInShare : 0));
    pacer_.step();
  }

  const FdTable& source_;
  Ref<FdTable> table_;
  bool is_short_of_memory_ = false;
  Pacer pacer_{256};
};

[[gnu::flatten]] Result<Ref<FdTable>> FdTable::copy() const {
  Copy copy(*this, TRY(create()));
  for_each_block([&](Place first) { copy.add(first, kBlockSlots, 0); });
  return copy.finish();
}

[[gnu::flatten]] Result<Ref<FdTable>> FdTable::copy_inheritable() const {
  Copy copy(*this, TRY(create()));
  auto add_block = [&](Place first) { copy.add(first, kBlockSlots, kCloseOnExec); };
  for_each_group([&](Group& group, unsigned first_fd) {
    if (!group.inheritable) return void(walk_group(group, first_fd, add_block));
    for (unsigned line = 0; line < InheritableMarks::kLines; line++) {
      for (unsigned bit : SetBits(group.inheritable->lines[line].bits.load(acquire)))
        copy.add(find(first_fd + bit * InheritableMarks::kLines + line), 1, kCloseOnExec);
    }
    if (first_fd > 0) yield_point();
  });
  return copy.finish();
}
