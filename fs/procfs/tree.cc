#include "fs/procfs/tree.hh"

#include <linux/magic.h>

#include "fs/procfs/files.hh"
#include "kernel/log/unimplemented.hh"
#include "kernel/process/pidfd.hh"
#include "kernel/task/targets.hh"

namespace proc {
namespace {

u64 size_of(const Entry& entry, SubjectId id) {
  Result<Subject> subject = entry.size ? id.find() : Error(ENOENT);
  return subject ? entry.size(*subject) : 0;
}

class TableFile final : public SyntheticFile, public SlabAllocated<TableFile> {
 public:
  // A setting's permissions bind root too.
  TableFile(const InodeAttributes& attributes, const Entry& entry, SubjectId subject,
            bool is_setting)
      : SyntheticFile(attributes), entry_(entry), subject_(subject), is_setting_(is_setting) {}

  Result<> generate(TextSink& text) override {
    if (entry_.print) return entry_.print(text, TRY(subject_.find()));
    if (entry_.store) return Error(EIO);
    text.append(entry_.text);
    return {};
  }

  Result<> store(std::string_view text) override {
    Subject subject = TRY(subject_.find());
    if (!entry_.store) return Error(subject.process ? EINVAL : EIO);
    return entry_.store(text, subject);
  }

  Result<Ref<File>> open(int flags) override {
    return entry_.open ? entry_.open(flags, TRY(subject_.find())) : SyntheticFile::open(flags);
  }

 private:
  Result<> check_open(int flags) override {
    if (is_setting_ && access_for(flags) * S_IXUSR & ~mode()) return Error(EACCES);
    return entry_.is_private ? TRY(subject_.find()).check_access() : Result<>();
  }

  const Entry& entry_;
  SubjectId subject_;
  bool is_setting_;
};

class Shortcut final : public Link, public SlabAllocated<Shortcut> {
 public:
  Shortcut(const InodeAttributes& attributes, const Entry& entry, SubjectId subject)
      : Link(attributes), entry_(entry), subject_(subject) {}

  Result<Path> destination() override {
    Result<Subject> subject = subject_.find();
    if (!subject || !subject->task) return Error(ENOENT);
    TRY(subject->check_access());
    Path path = TRY(entry_.destination(*subject));
    TRY(subject->check_access());  // it may have run a set-ID program meanwhile
    return path;
  }

 private:
  Contents describe_contents(bool) const override { return {size_of(entry_, subject_)}; }

  const Entry& entry_;
  SubjectId subject_;
};

// The number after the prefix, if that is all there is, in its shortest form.
std::optional<int> number_in(std::string_view name, std::string_view prefix) {
  constexpr size_t kMostDigits = 9;
  if (!name.starts_with(prefix)) return std::nullopt;
  name.remove_prefix(prefix.size());
  if (name.empty() || name.size() > kMostDigits || (name[0] == '0' && name.size() > 1)) return {};
  int number = 0;
  for (char digit : name) {
    if (digit < '0' || digit > '9') return std::nullopt;
    number = number * 10 + digit - '0';
  }
  return number;
}

// Root owns an undumpable process's files. The process keeps the use of its own descriptors and of
// its threads' names.
bool belongs_to_user(const Entry& entry, const Subject& subject) {
  if (entry.mode == (S_IFDIR | 0555) || (subject.task && is_dumpable(*subject.task))) return true;
  return subject.process == &current_task().process() &&
         (S_ISDIR(entry.mode) || (subject.is_thread && entry.name == "comm"));
}

class TableDirectory final : public SyntheticDirectory, public SlabAllocated<TableDirectory> {
 public:
  TableDirectory(const InodeAttributes& attributes, const Entry& entry, SubjectId subject,
                 bool is_among_settings)
      : SyntheticDirectory(attributes),
        entry_(entry),
        subject_(subject),
        has_settings_(is_among_settings || entry.children.data() == kSettings.data()) {}

  Result<Borrowed<Process>> process() const {
    if (&entry_ != &kProcesses.entry) return Error(EBADF);
    return TRY(subject_.find()).process;
  }

  // A process keeps the use of its own descriptors, whoever it has become.
  bool exempts_caller() const override {
    Result<Subject> subject = subject_.find();
    return entry_.name == "fd" && subject && subject->process == &current_task().process();
  }

  Result<> list(Listing& listing) override {
    u64 position = Listing::kFirstPosition;
    Result<Subject> subject = subject_.find();
    if (!subject) return {};
    for (const Entry& child : entry_.children) {
      if (!list_entry(listing, position++, child.name, child.mode & S_IFMT)) return {};
    }
    if (entry_.series) list_series(listing, position, *subject);
    return {};
  }

 private:
  Contents describe_contents(bool) const override { return {size_of(entry_, subject_)}; }

  void list_series(Listing& listing, u64 base, const Subject& subject) const {
    const Entry& model = entry_.series->entry;
    for (u64 from = std::max(listing.position(), base) - base;;) {
      Batch batch(from);
      entry_.series->enumerate(batch, subject);
      for (u32 number : batch.sorted()) {
        FixedText<32> name;
        name.append(model.name);
        name.print("%u", number);
        if (!list_entry(listing, base + number, name.view(), model.mode & S_IFMT)) return;
        from = number + 1;
      }
      if (!batch.may_have_more()) return;
    }
  }

  Result<Ref<Inode>> find(std::string_view name) override {
    Result<Subject> subject = subject_.find();
    if (!subject) return Error(ENOENT);
    if (const Series* series = entry_.series) {
      if (std::optional<int> number = number_in(name, series->entry.name)) {
        std::optional<SubjectId> selected = series->select(*number, *subject);
        if (!selected)
          return Error(series->entry.is_private && !subject->check_access() ? EACCES : ENOENT);
        return make(series->entry, name, *selected);
      }
    }
    auto child = std::ranges::find(entry_.children, name, &Entry::name);
    if (child == entry_.children.end()) return Error(ENOENT);
    return make(*child, name, subject_);
  }

  Result<Ref<Inode>> make(const Entry& entry, std::string_view name, SubjectId id) {
    Subject subject = TRY(id.find());
    InodeAttributes attributes = attributes_of(name, entry.mode);
    const Credentials* owner = subject.process ? subject.credentials() : nullptr;
    if (owner && belongs_to_user(entry, subject)) {
      attributes.user = owner->user.effective;
      attributes.group = owner->group.effective;
    }
    attributes.links += std::ranges::count_if(
        entry.children, [](const Entry& child) { return S_ISDIR(child.mode); });
    if (entry.adjust) entry.adjust(attributes, subject);
    if (S_ISDIR(entry.mode)) return make_ref<TableDirectory>(attributes, entry, id, has_settings_);
    if (S_ISREG(entry.mode)) return make_ref<TableFile>(attributes, entry, id, has_settings_);
    if (entry.destination) return make_ref<Shortcut>(attributes, entry, id);
    FixedText<32> target;
    TRY(entry.print(target, subject));
    return SymbolicLink::create(attributes, target.view());
  }

  const Entry& entry_;
  SubjectId subject_;
  bool has_settings_;
};

class TableSuperblock final : public Superblock, public SlabAllocated<TableSuperblock> {
 public:
  TableSuperblock(const char* type, u32 magic, PidNamespace* view)
      : Superblock({type, magic, true}), view_(view ? Ref(*view) : nullptr) {}

  Result<> configure(MountOptions options) override {
    return options.for_each([this](MountOption option) -> Result<> {
      auto [name, value] = option;
      if (traits.magic != PROC_SUPER_MAGIC) return Error(EINVAL);
      if (name == "hidepid" && (value == "0" || value == "off")) return {};
      if (name != "hidepid" && name != "gid" && name != "subset") return Error(EINVAL);
      return UNIMPLEMENTED(EINVAL, "mount", "hiding parts of /proc");
    });
  }

 private:
  Ref<PidNamespace> view_;
};

Result<Borrowed<Process>> process_of_directory(const File& file) {
  Inode* inode = file.inode();
  if (!inode || !inode->is_directory() || inode->superblock().traits.magic != PROC_SUPER_MAGIC)
    return Error(EBADF);
  return static_cast<TableDirectory*>(inode)->process();
}
[[maybe_unused]] const auto is_registered = process_shown_by = process_of_directory;

}  // namespace

void Batch::offer(u32 number) {
  if (number < from_ || (full() && number > heap_.front())) return;
  if (full()) std::pop_heap(heap_.begin(), heap_.begin() + size_--);
  heap_[size_++] = number;
  std::push_heap(heap_.begin(), heap_.begin() + size_);
}

std::span<const u32> Batch::sorted() {
  std::sort_heap(heap_.begin(), heap_.begin() + size_);
  return {heap_.data(), size_};
}

Result<Ref<Mount>> mount_table_of(const Entry& root, const char* type, u32 magic,
                                  PidNamespace* view) {
  Ref<Superblock> superblock = TRY(make_ref<TableSuperblock>(type, magic, view));
  InodeAttributes attributes = {superblock.get(), root.mode, 0, 0, 2};
  return Mount::create(
      TRY(make_ref<TableDirectory>(attributes, root, SubjectId(view), magic == SYSFS_MAGIC)));
}

}  // namespace proc
