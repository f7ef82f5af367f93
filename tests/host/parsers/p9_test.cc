// The 9P client reads a server's listing rightly, and stays inside a damaged reply.
#include <string>

#include "fs/9p/wire.hh"
#include "tests/host/parsers/inputs.hh"

namespace {

using Names = std::vector<std::string>;
constexpr p9::Header kRequest = {0, p9::Type::kReaddir, 5};

Bytes reply_with(const Names& names) {
  Bytes entries, bytes;
  for (const std::string& name : names) {
    append(entries, p9::EntryHeader{});
    append(entries, static_cast<u16>(name.size()));
    entries.insert(entries.end(), name.begin(), name.end());
  }
  auto size = static_cast<u32>(sizeof(p9::Header) + sizeof(u32) + entries.size());
  append(bytes, p9::Header{size, p9::Type{std::to_underlying(kRequest.type) + 1}, kRequest.tag});
  append(bytes, static_cast<u32>(entries.size()));
  bytes.insert(bytes.end(), entries.begin(), entries.end());
  return bytes;
}

Result<Names> names_in(const Bytes& bytes, size_t claimed) {
  p9::Decoder reply = TRY(p9::open_reply(kRequest, bytes, claimed));
  Names names;
  for (p9::Decoder entries(TRY(reply.take_bytes(TRY(reply.take<u32>())))); !entries.empty();)
    names.emplace_back(TRY(p9::take_entry(entries)).name);
  return names;
}

int error_for(u32 code) {
  Bytes bytes;
  append(bytes, p9::Header{sizeof(p9::Header) + sizeof code, p9::Type::kError, kRequest.tag});
  append(bytes, code);
  return names_in(bytes, bytes.size()).error();
}

}  // namespace

TEST(damaged_9p_replies) {
  constexpr int kInputs = 20'000;
  int refused = 0;
  for (int input = 0; input < kInputs; input++) {
    Names names(random_below(4));
    for (std::string& name : names) name.assign(1 + random_below(20), 'n');
    Bytes bytes = reply_with(names);
    CHECK(*names_in(bytes, bytes.size()) == names);

    bytes = damaged(bytes);
    Result<Names> found = names_in(bytes, one_in(8) ? awkward_number() : bytes.size());
    refused += !found;
    for (const std::string& name : *found) CHECK(!name.empty() && !name.contains('\0'));
  }
  CHECK(refused > kInputs / 10 && refused < kInputs * 9 / 10);

  for (const std::string& name : {std::string("../x"), std::string(), std::string(256, 'n')})
    CHECK(names_in(reply_with({name}), reply_with({name}).size()).error() == EIO);
  CHECK(error_for(ENOSPC) == ENOSPC);
  for (u32 code : {0, EAGAIN, EFAULT, 517, -1}) CHECK(error_for(code) == EIO);
}
