// /proc and /sys are described by constant tables, from which lookups make inodes on demand. So
// the trees cost nothing until they are read, and creating a process does not touch them.
#pragma once

#include "fs/procfs/subject.hh"
#include "fs/synthetic/synthetic.hh"
#include "kernel/lib/setting.hh"
#include "kernel/task/pid.hh"

namespace proc {

struct Series;

struct Entry {
  std::string_view name;
  u32 mode;

  // A file, or a link whose text is what it prints. A file's functions may sleep.
  Result<> (*print)(TextSink&, const Subject&) = nullptr;
  Result<> (*store)(std::string_view, const Subject&) = nullptr;
  std::string_view text;  // if it has no `print`
  // A file that is not text.
  Result<Ref<File>> (*open)(int flags, const Subject&) = nullptr;
  // A link that leads straight to a file.
  Result<Path> (*destination)(const Subject&) = nullptr;
  // A directory.
  std::span<const Entry> children;
  const Series* series = nullptr;

  bool is_private = false;  // only those who may look into the process can open the file
  // Where the permissions, the count of links or the size depend on the subject.
  void (*adjust)(InodeAttributes&, const Subject&) = nullptr;
  u64 (*size)(const Subject&) = nullptr;
};

// The lowest numbers that are offered, from some point on.
class Batch {
 public:
  explicit Batch(u64 from) : from_(from) {}
  u64 from() const { return from_; }
  bool full() const { return size_ == heap_.size(); }
  bool may_have_more() const { return full() || is_probed_; }
  void offer(u32 number);
  // Tries one number after another, which among many is quicker than being offered them all. It
  // gives up, and keeps nothing, if that would take longer than for `population` offers.
  bool probe(u64 population, auto exists) {
    constexpr u64 kEnough = 64, kMostTries = 8192;
    if (population < 2 * kEnough) return false;
    u64 end = std::min<u64>(from_ + std::min(population, kMostTries), kPidLimit);
    for (u64 number = from_; number < end && size_ < kEnough; number++) {
      if (exists(static_cast<int>(number))) offer(number);
    }
    is_probed_ = size_ >= kEnough / 2;
    if (!is_probed_) size_ = 0;
    return is_probed_;
  }
  std::span<const u32> sorted();

 private:
  u64 from_;
  bool is_probed_ = false;
  std::array<u32, 512> heap_;
  size_t size_ = 0;
};

// A directory's numbered entries, such as processes. Each is like `entry`, whose name is a prefix.
struct Series {
  Entry entry;
  void (*enumerate)(Batch&, const Subject&);
  // What the entry with this number is about, or nothing if there is no such entry.
  std::optional<SubjectId> (*select)(int number, const Subject&);
};

// `kPrint` takes a TextSink, and may take a Subject and may fail.
template <auto kPrint>
Result<> print_with(TextSink& text, const Subject& subject) {
  auto print = [&] {
    if constexpr (std::is_invocable_v<decltype(kPrint), TextSink&>) {
      return kPrint(text);
    } else {
      return kPrint(text, subject);
    }
  };
  if constexpr (std::is_void_v<decltype(print())>) {
    print();
  } else {
    TRY(print());
  }
  return {};
}

template <auto kPrint>
constexpr Entry file(std::string_view name, decltype(Entry::store) store = nullptr) {
  return {name, S_IFREG | (store ? 0644U : 0444U), print_with<kPrint>, store};
}
template <u64 kValue>
constexpr Entry number(std::string_view name) {
  return file<[](TextSink& text) { text.print("%lu\n", kValue); }>(name);
}
constexpr Entry fixed(std::string_view name, std::string_view text) {
  return {.name = name, .mode = S_IFREG | 0444, .text = text};
}
constexpr Entry trigger(std::string_view name, decltype(Entry::store) store) {
  return {.name = name, .mode = S_IFREG | 0200, .store = store};
}
template <auto kPrint>
constexpr Entry link(std::string_view name) {
  return {name, S_IFLNK | 0777, print_with<kPrint>};
}
constexpr Entry shortcut(std::string_view name, decltype(Entry::destination) destination) {
  return {.name = name, .mode = S_IFLNK | 0777, .destination = destination};
}
constexpr Entry directory(std::string_view name, std::span<const Entry> children,
                          const Series* series = nullptr) {
  return {.name = name, .mode = S_IFDIR | 0555, .children = children, .series = series};
}

constexpr Entry private_entry(Entry entry) {
  entry.is_private = true;
  return entry;
}

// The number that a program wrote to a setting, or EINVAL.
Result<i64> parse_setting(std::string_view text);
// Accepts only the value that it has.
Result<> store_constant(std::string_view text, i64 value);
// A setting that Linux can change and Abel cannot.
template <i64 kValue>
constexpr Entry constant(std::string_view name) {
  Entry entry = number<kValue>(name);
  entry.mode |= S_IWUSR;
  entry.store = [](std::string_view text, const Subject&) { return store_constant(text, kValue); };
  return entry;
}

template <Setting& kSetting>
void print_setting(TextSink& text) {
  text.print("%ld\n", kSetting.get());
}
template <Setting& kSetting>
constexpr Entry adjustable(std::string_view name) {
  return file<print_setting<kSetting>>(name, [](std::string_view text, const Subject&) -> Result<> {
    i64 value = TRY(parse_setting(text));
    return kSetting.set(value);
  });
}

// A new file system that shows the table, and its first mount.
Result<Ref<Mount>> mount_table_of(const Entry& root, const char* type, u32 magic,
                                  PidNamespace* view = nullptr);

// What a program wrote, less its final newline.
constexpr std::string_view line_of(std::string_view text) {
  if (text.ends_with('\n')) text.remove_suffix(1);
  return text;
}

}  // namespace proc
