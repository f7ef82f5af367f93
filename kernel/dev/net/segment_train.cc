#include "kernel/dev/net/segment_train.hh"

#include <linux/if_ether.h>

#include "kernel/lib/string.hh"

namespace {

// Offsets in a frame. An IPv4 header has no options here, nor an IPv6 header extensions.
constexpr size_t kIpv4Length = ETH_HLEN + 2, kIpv4Flags = ETH_HLEN + 6, kIpv4Sum = ETH_HLEN + 10,
                 kIpv4Addresses = ETH_HLEN + 12, kEndOfIpv4 = ETH_HLEN + 20;
constexpr size_t kIpv6Length = ETH_HLEN + 4, kIpv6NextHeader = ETH_HLEN + 6,
                 kEndOfIpv6 = ETH_HLEN + 40;
// Offsets in a TCP header.
constexpr size_t kSequence = 4, kAcknowledged = 8, kHeaderLength = 12, kFlags = 13, kWindow = 14,
                 kTcpSum = 16, kUrgent = 18;
constexpr u8 kPush = 8, kAck = 16;

size_t data_size(const Frame& frame) {
  return frame.tail[0].bytes().size() + frame.tail[1].bytes().size();
}

template <class T>
T field(const Frame& frame, size_t offset) {
  return std::byteswap(load_unaligned<T>(&frame.bytes[offset]));
}

void set_field(Frame& frame, size_t offset, u16 value) {
  frame.bytes[offset] = value >> 8;
  frame.bytes[offset + 1] = value;
}

// In ones' complement.
u16 add(u16 first, u16 second) { return first + second + ((first + second) >> 16); }

// Apart from lengths, checksums, IPv4's identifier, the sequence number and the flags.
bool have_same_headers(const Frame& first, const Frame& second) {
  auto agree = [&](size_t start, size_t end) {
    for (size_t at = start; at < end; at += sizeof(u16)) {
      if (load_unaligned<u16>(&first.bytes[at]) != load_unaligned<u16>(&second.bytes[at]))
        return false;
    }
    return true;
  };
  size_t tcp = first.checksum_start;
  if (second.size != first.size || second.checksum_start != tcp) return false;
  return (tcp == kEndOfIpv6 ? agree(kIpv6NextHeader, tcp + kSequence) && agree(0, kIpv6Length)
                            : agree(kIpv4Addresses, tcp + kSequence) && agree(0, kIpv4Length) &&
                                  agree(kIpv4Flags, kIpv4Sum)) &&
         agree(tcp + kAcknowledged, tcp + kHeaderLength) && agree(tcp + kWindow, tcp + kTcpSum) &&
         agree(tcp + kUrgent, first.size);
}

}  // namespace

bool SegmentTrain::can_lead(const Frame& frame) {
  size_t tcp = frame.checksum_start;
  return data_size(frame) && (tcp == kEndOfIpv4 || tcp == kEndOfIpv6) &&
         frame.checksum_offset == kTcpSum && (frame.bytes[tcp + kFlags] & ~kPush) == kAck &&
         frame.size == tcp + (frame.bytes[tcp + kHeaderLength] >> 4) * sizeof(u32);
}

void SegmentTrain::start(Frame* frame) {
  frames_.push_back(first_ = frame);
  segment_size_ = total_size_ = data_size(*frame);
}

// Only the last segment may be short. The card leaves PSH for that one too.
bool SegmentTrain::try_append(Frame* frame) {
  size_t tcp = first_->checksum_start, size = data_size(*frame);
  u32 expected = field<u32>(*first_, tcp + kSequence) + total_size_;
  if (total_size_ % segment_size_ || size > segment_size_ ||
      first_->size + total_size_ + size > UINT16_MAX || !can_lead(*frame) ||
      field<u32>(*frame, tcp + kSequence) != expected || !have_same_headers(*first_, *frame)) {
    return false;
  }
  first_->bytes[tcp + kFlags] |= frame->bytes[tcp + kFlags];
  frames_.push_back(frame);
  total_size_ += size;
  return true;
}

SegmentTrain::Shape SegmentTrain::finish() {
  Frame& frame = *first_;
  size_t tcp = frame.checksum_start;
  bool is_ipv6 = tcp == kEndOfIpv6;
  u16 growth = total_size_ - segment_size_;
  if (!growth) return {is_ipv6, 0};

  auto grow = [&](size_t offset) {
    set_field(frame, offset, add(field<u16>(frame, offset), growth));
  };
  grow(is_ipv6 ? kIpv6Length : kIpv4Length);
  grow(tcp + kTcpSum);  // the sum of the pseudo-header, which has the length
  if (!is_ipv6) set_field(frame, kIpv4Sum, ~add(~field<u16>(frame, kIpv4Sum), growth));
  return {is_ipv6, static_cast<u16>(segment_size_)};
}
