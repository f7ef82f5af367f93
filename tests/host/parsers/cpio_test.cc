// The boot archive's reader gives back what was written, and stays inside a damaged archive.
#include "fs/initramfs/cpio.hh"

#include <linux/limits.h>

#include <csetjmp>
#include <cstdio>
#include <string>

#include "tests/host/parsers/inputs.hh"

extern void (*before_panic)(const char* format);  // the harness calls it

namespace {

using Members = std::vector<std::pair<std::string, std::string>>;

void append_padded(Bytes& bytes, std::string_view text) {
  bytes.insert(bytes.end(), text.begin(), text.end());
  bytes.resize(round_up(bytes.size(), 4));
}

// With `lie`, a size is sometimes wrong.
Bytes archive_of(Members members, bool lie) {
  members.emplace_back("TRAILER!!!", "");
  auto told = [&](size_t size) { return u32(lie && one_in(8) ? awkward_number() : size); };
  Bytes bytes;
  for (const auto& [name, contents] : members) {
    std::array<char, 111> header;
    std::snprintf(header.data(), header.size(), "070701%048d%08X%032d%08x%08d", 0,
                  told(contents.size()), 0, told(name.size() + 1), 0);
    append_padded(bytes, header.data() + name + '\0');
    append_padded(bytes, contents);
  }
  return bytes;
}

void read_members(const Bytes& bytes, Members& members) {
  BootImage image(bytes, [](size_t) {});
  while (image.find_archive()) {
    CpioReader reader(image);
    while (std::optional<CpioReader::Member> member = reader.next()) {
      CHECK(member->name.size() < PATH_MAX && member->name.data()[member->name.size()] == 0);
      std::string& contents = members.emplace_back(member->name, "").second;
      for (std::span<const u8> piece; !(piece = reader.take_contents()).empty();)
        contents.append(piece.begin(), piece.end());
    }
  }
}

// Nothing, if the archive is damaged, for which the kernel panics.
std::optional<Members> members_of(const Bytes& bytes) {
  static Members members;
  static std::jmp_buf refusal;
  members.clear();
  before_panic = [](const char* format) {
    if (std::string_view(format).starts_with("the initramfs")) std::longjmp(refusal, 1);
  };
  if (setjmp(refusal)) return std::nullopt;
  read_members(bytes, members);
  return members;
}

}  // namespace

TEST(damaged_archives) {
  constexpr int kInputs = 20'000;
  int refused = 0;
  for (int input = 0; input < kInputs; input++) {
    Members members(random_below(4));
    for (auto& [name, contents] : members) {
      name.assign(1 + random_below(9), 'n');
      contents.assign(random_below(9), 'c');
    }
    CHECK(members_of(archive_of(members, false)) == members);
    refused +=
        !members_of(one_in(2) ? archive_of(members, true) : damaged(archive_of(members, false)));
  }
  CHECK(refused > kInputs / 10 && refused < kInputs * 9 / 10);
}
