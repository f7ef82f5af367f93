// Boot options, against a plainer reading of the same line.
#include <sstream>
#include <string>

#include "kernel/arch/firmware/boot_info.hh"
#include "tests/host/parsers/inputs.hh"

namespace {

std::optional<std::string> value_in(const std::string& line, const std::string& name) {
  std::optional<std::string> value;
  std::istringstream words(line);
  for (std::string word; std::getline(words, word, ' ') && word != "--";) {
    if (word == name) value = "";
    if (word.starts_with(name + '=')) value = word.substr(name.size() + 1);
  }
  return value;
}

}  // namespace

TEST(random_boot_lines) {
  constexpr std::array kPieces = {" ",     " ",      " ", "=", "-", "--",   "cpus",
                                  "cpus=", " cpus=", "7", "0", "x", "\xff", "99999999999"};
  for (int input = 0; input < 100'000; input++) {
    std::string line;
    for (u64 count = random_below(12); count > 0; count--)
      line += kPieces[random_below(kPieces.size())];
    std::vector<char> exact(line.begin(), line.end());
    BootInfo info = {.command_line = {exact.data(), exact.size()}};

    std::optional<std::string> value = value_in(line, "cpus");
    CHECK(info.option("cpus") == value);
    bool is_number = value && value->find_first_of("0123456789") == 0;
    CHECK(info.number("cpus") ==
          (is_number ? std::optional(std::strtoul(value->c_str(), nullptr, 10)) : std::nullopt));
  }
}
