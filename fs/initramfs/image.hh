// The boot image: archives one after another, with zeros between them. Any may be compressed with
// gzip, and is then inflated a piece at a time. Whatever is wrong with the image is a panic.
#pragma once

#include "kernel/mem/slab.hh"

// One gzip stream.
class Inflater : Pinned {
 public:
  struct Step {
    size_t consumed = 0;
    std::span<const u8> bytes;  // good until the next step
    bool has_ended = false;
    const char* problem = nullptr;
  };
  virtual ~Inflater() = default;
  virtual Step inflate(std::span<const u8> input) = 0;

  // Null in a kernel that was built without zlib. It returns null if there is no memory.
  static inline Inflater* (*create)() = nullptr;
};

class BootImage : Pinned {
 public:
  // It calls `consumed` now and then, with how many bytes it will not read again.
  BootImage(std::span<const u8> image, void (*consumed)(size_t))
      : image_(image), consumed_(consumed) {}

  // Moves on to the start of an archive. False if there are no more.
  bool find_archive();
  // At least one byte, and at most so many. They are good until the next call.
  std::span<const u8> take(size_t most);
  void read(std::span<char> to);
  // Passes over the padding after a name or a file.
  void align();

  [[noreturn]] void damaged(const char* problem) const;

 private:
  bool refill();
  void start_inflating();

  const std::span<const u8> image_;
  void (*const consumed_)(size_t);
  size_t offset_ = 0, released_ = 0;  // in the image
  size_t taken_ = 0;                  // of the present archive
  Inflater* inflater_ = nullptr;
  Inflater::Step inflated_;
};
