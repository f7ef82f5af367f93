// A share's symbolic links, and its devices, FIFOs and sockets. The guest follows a link itself,
// and has its own pipe or socket behind a name, so none of them leads to anything of the host's.
#pragma once

#include "fs/9p/node.hh"
#include "fs/vfs/special_node.hh"
#include "fs/vfs/symbolic_link.hh"

namespace p9 {

class HostLink final : public Link, public Node, public SlabAllocated<HostLink> {
 public:
  static Result<Ref<Inode>> create(const InodeAttributes& attributes, std::string_view target) {
    Ref<HostLink> link = TRY(make_ref<HostLink>(attributes));
    link->target_ = TRY(HeapArray<char>::create(target.size()));
    target.copy(link->target_.data(), target.size());
    return link;
  }
  explicit HostLink(const InodeAttributes& attributes) : Link(attributes), Node(*this, mutex_) {}

  std::string_view target() const override { return {target_.data(), target_.size()}; }
  std::span<u8> target_bytes() const {
    return {reinterpret_cast<u8*>(target_.data()), target_.size()};
  }

 private:
  Contents describe_contents(bool) const override { return {target_.size()}; }
  // A link that has changed may be a new one with the old number, so its target is read again.
  Result<> adopt_contents(const Attributes&, bool has_changed, Occasion) override {
    return entered_in && has_changed ? Error(ESTALE) : Result<>();
  }

  HeapArray<char> target_;
  Mutex mutex_;
};

class HostSpecial final : public SpecialNode, public Node, public SlabAllocated<HostSpecial> {
 public:
  using SlabAllocated<HostSpecial>::operator new;
  using SlabAllocated<HostSpecial>::operator delete;

  HostSpecial(const InodeAttributes& attributes, u32 device)
      : SpecialNode(attributes, device), Node(*this, mutex_) {}

 private:
  Mutex mutex_;
};

}  // namespace p9
