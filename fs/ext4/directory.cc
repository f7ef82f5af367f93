#include "fs/ext4/directory.hh"

#include "fs/ext4/file.hh"
#include "fs/ext4/file_system.hh"
#include "kernel/sched/errand.hh"

namespace ext4 {

Inode::Contents StoredDirectory::describe_contents(bool) const {
  u64 size = node.entries.size();
  return {.size = size, .stored_pages = static_cast<u32>(pages_for(size))};
}

Result<> StoredDirectory::require_if_directory(const Dentry* dentry) {
  Directory* directory = dentry ? as_directory(&dentry->inode()) : nullptr;
  return directory ? static_cast<StoredDirectory*>(directory)->require() : Result<>();
}

Result<> StoredDirectory::sync(Sync) { return node.file_system.committer.commit(); }

// The terms of one call, with the credits and the blocks that they need.
class StoredDirectory::NameChange : ::Pinned {
 public:
  explicit NameChange(FileSystem& file_system, Space::Claim claim = FileSystem::callers_claim())
      : file_system_(file_system), claim_(claim) {}
  ~NameChange() {
    for (Term* term : terms()) delete term;
  }

  // The directory may have to grow, and a new directory or link needs a block of its own.
  Result<> gain(Directory& directory, const Name& name, Inode& child) {
    return add(directory, name, child, 1, child.is_directory() || child.is_link() ? 2 : 1);
  }
  Result<> lose(Directory& directory, const Name& name, Inode& child) {
    return add(directory, name, child, -1, 0);
  }

  Result<> make(auto change) {
    TRY(reserve());
    Result<> made = file_system_.log.add_terms_if(terms(), [&]() -> Result<> {
      TRY(change());
      for (Term* term : terms())
        term->directory.inode()->counters.stamp(InodeCounters::kContents, InodeCounters::kChanged);
      return {};
    });
    if (made) return count_ = 0, made;
    file_system_.log.credits.give_back(count_);
    file_system_.volume.space.unreserve(blocks_);
    return made;
  }

 private:
  std::span<Term* const> terms() const { return std::span(terms_).first(count_); }

  Result<> add(Directory& directory, const Name& name, Inode& child, int count, u8 blocks) {
    Term* term = TRY(Term::create(node_of(directory), name, node_of(child), count));
    blocks_ += term->reserved_blocks = blocks;
    terms_[count_++] = term;
    return {};
  }

  Result<> reserve() {
    TRY(file_system_.check_healthy());
    if (!file_system_.log.credits.take(count_))
      return after_errand([owner = Ref(file_system_)] { return owner->committer.commit(); });
    if (blocks_ == 0 || file_system_.volume.space.reserve(blocks_, claim_)) return {};
    file_system_.log.credits.give_back(count_);
    return after_errand([owner = Ref(file_system_), blocks = blocks_, claim = claim_] {
      return owner->await_space(blocks, claim);
    });
  }

  FileSystem& file_system_;
  const Space::Claim claim_;
  std::array<Term*, 4> terms_{};
  i64 count_ = 0, blocks_ = 0;
};

Result<> StoredDirectory::add_entry(const Name& name, Inode& inode) {
  NameChange change(node.file_system);
  TRY(change.gain(*this, name, inode));
  return change.make([&] {
    node_of(inode).commit_of_contents = node.file_system.committer.next_commit();
    return MemfsDirectory::add_entry(name, inode);
  });
}

// The count on the disk is behind by no more than the logs can hold.
Result<> StoredDirectory::link_entry(const Name& name, const LinkSource& source) {
  Inode& inode = source.dentry.inode();
  i64 leeway = core_count();  // for the calls that have passed this test
  if (node_of(inode).names + node.file_system.log.credits.limit() + leeway >= kMostLinks &&
      inode.counters.count(InodeCounters::kLinks) + leeway > kMostLinks) {
    return Error(EMLINK);
  }
  NameChange change(node.file_system);
  TRY(change.gain(*this, name, inode));
  TRY(change.make([&] { return MemfsDirectory::link_entry(name, source); }));
  if (!source.directory && inode.as_regular()) static_cast<StoredFile&>(inode).note_first_name();
  return {};
}

Result<> StoredDirectory::remove_entry(const Name& name, Dentry& child) {
  if (node.file_system.log.is_closed.load(relaxed)) [[unlikely]]  // the tree is being dismantled
    return MemfsDirectory::remove_entry(name, child);
  TRY(require_if_directory(&child));
  NameChange change(node.file_system);
  TRY(change.lose(*this, name, child.inode()));
  return change.make([&] { return MemfsDirectory::remove_entry(name, child); });
}

Result<> StoredDirectory::rename_entry(const Binding& from, const Binding& to, bool exchange) {
  Inode& moved = from.dentry->inode();
  if (&to.directory != this) TRY(require_if_directory(from.dentry));
  TRY(require_if_directory(to.dentry));
  if (to.dentry && moved.as_regular()) TRY(static_cast<StoredFile&>(moved).prepare_to_replace());

  NameChange change(node.file_system, Space::Claim::kRename);
  TRY(change.lose(*this, from.name, moved));
  TRY(change.gain(to.directory, to.name, moved));
  if (to.dentry) TRY(change.lose(to.directory, to.name, to.dentry->inode()));
  if (exchange) TRY(change.gain(*this, from.name, to.dentry->inode()));
  return change.make([&] { return MemfsDirectory::rename_entry(from, to, exchange); });
}

}  // namespace ext4
