#include "fs/vfs/dentry.hh"

#include "fs/vfs/directory.hh"

// The text follows it in memory.
struct Dentry::LongName final : Retirable {
  ~LongName() override = default;
  static void operator delete(void* memory) { free_object(memory); }
  char* text() { return reinterpret_cast<char*>(this + 1); }
};

Dentry::NewName::~NewName() {
  if (long_name_) [[unlikely]]
    delete long_name_;
}

[[gnu::noinline]] Result<> Dentry::NewName::allocate(const Name& name) {
  std::string_view text = name.text();
  long_name_ = ::new (TRY(or_no_memory(allocate_bytes(sizeof(LongName) + text.size())))) LongName;
  text.copy(long_name_->text(), text.size());
  return {};
}

Dentry::~Dentry() {
  if (is_long(length_)) delete long_name_;
  if (Directory* directory = parent_.load(relaxed)) directory->unref_scalable();
}

void Dentry::store_name(const Name& name, NewName& prepared) {
  length_ = name.text().size();
  if (prepared.long_name_) {
    long_name_ = std::exchange(prepared.long_name_, nullptr);
  } else {
    name.store(short_name_.data());
  }
}

Result<> Dentry::set_name(Directory& parent, const Name& name) {
  NewName prepared;
  TRY(prepared.prepare(name));
  store_name(name, prepared);
  parent.ref_scalable();
  parent_.store(&parent, relaxed);
  return {};
}

void Dentry::move(Directory& parent, const Name& name, NewName& prepared) {
  if (is_long(length_)) long_name_->retire();
  store_name(name, prepared);
  Directory* old = parent_.load(relaxed);
  if (old == &parent) return;
  parent.ref_scalable();
  parent_.store(&parent, release);
  old->unref_scalable();
}

Ref<Directory> Dentry::take_parent() {
  Directory* directory = parent_.load(relaxed);
  parent_.store(nullptr, relaxed);
  return Ref<Directory>::adopt(directory);
}

// A long name never changes, so it can be read once its address is known to be right.
Dentry::Snapshot Dentry::copy_name(std::span<char> buffer) const {
  for (;; relax()) {
    u32 version = version_.load(acquire);  // pairs with unlock()
    Snapshot seen = {parent_.load(relaxed), length_};
    std::array<u64, kShortWords> words = short_name_;
    std::atomic_thread_fence(acquire);  // pairs with lock()
    if (version % 2 != 0 || version_.load(relaxed) != version) continue;
    const void* text = words.data();
    if (is_long(seen.length)) text = reinterpret_cast<LongName*>(words[0])->text();
    if (seen.length <= buffer.size())
      copy_bytes(buffer.last(seen.length).data(), text, seen.length);
    return seen;
  }
}

HardLink::HardLink(Inode& inode) : Refcounted(Mode::kScalableWithoutWeakReferences), Dentry(inode) {
  inode.ref_scalable();
}

[[gnu::flatten]] HardLink::~HardLink() { inode().unref_scalable(); }
