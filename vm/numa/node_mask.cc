#include "vm/numa/node_mask.hh"

namespace {

constexpr u64 kWordBits = 64, kLongestMask = 8 * kPageSize;
// Linux refuses a mask that names a node beyond its own limit, which Debian sets to this.
constexpr u64 kNameableNodes = 1024;

}  // namespace

Result<NodeMask> NodeMask::load(UserIn<u64> bitmap, u64 length_plus_one) {
  NodeMask mask;
  u64 length = bitmap ? length_plus_one - 1 : 0;
  if (length > kLongestMask) return Error(EINVAL);
  for (u64 first = 0; first < length; first += kWordBits) {
    u64 word = TRY((bitmap + first / kWordBits).load());
    if (length - first < kWordBits) word %= u64{1} << (length - first);
    if (word && first >= kNameableNodes) return Error(EINVAL);
    if (first == 0) word -= mask.named = word % only_node(MemoryPolicy::kMostNodes);
    for (unsigned bit : SetBits(word))
      mask.folded |= only_node((first + bit) % std::popcount(MemoryPolicy::usable_nodes()));
  }
  return mask;
}

Result<> store_nodes(UserOut<u64> bitmap, u64 length_plus_one, NodeSet nodes) {
  u64 words = round_up(length_plus_one - 1, kWordBits) / kWordBits;
  if (words > kLongestMask / kWordBits) return Error(EINVAL);
  if (words > 1) TRY((bitmap + 1).zero(words - 1));
  return words > 0 ? bitmap.store(nodes) : Result<>();
}
