// Frames that go to a card as one, for it to divide again (TCP segmentation offload).
//
// lwIP makes no segment longer than the link allows, so the long ones are put together here. A
// frame joins a train only if the card would make the same segment from the first frame's headers.
#pragma once

#include "kernel/dev/net/frame.hh"

class SegmentTrain {
 public:
  // Whether a frame is a TCP segment whose data are all in its tail, and that others may follow.
  static bool can_lead(const Frame& frame);

  bool empty() const { return frames_.empty(); }
  void start(Frame* frame);
  // Takes the frame over if it continues the train.
  bool try_append(Frame* frame);

  struct Shape {
    bool is_ipv6;
    u16 segment_size;  // zero if there is only one frame
  };
  // Makes the first frame's headers describe the whole train.
  Shape finish();
  FrameList& frames() { return frames_; }

 private:
  FrameList frames_;
  Frame* first_ = nullptr;
  size_t segment_size_ = 0, total_size_ = 0;  // of data
};
