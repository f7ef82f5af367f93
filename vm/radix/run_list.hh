// A sparse array that fits in one page: a sorted list of runs of keys that have one value.
//
// The runs cover every key, with absent values for the gaps. A search starts where the last one
// ended, so work on neighbouring keys takes constant time. The caller does the locking.
#pragma once

#include "kernel/mem/page.hh"
#include "vm/radix/range.hh"
#include "vm/radix/value_bits.hh"

template <class Value>
class RunList : Pinned {
 public:
  class Run {
   public:
    Range keys() const { return {first_, next_->first_}; }

    Value value;

   private:
    friend RunList;
    u64 first_;
    Run *next_, *previous_;
  };

  // Null if there is no memory.
  static RunList* create() {
    static_assert(sizeof(RunList) <= kPageSize);
    Page* page = allocate_page(Use::kProgram);
    return page ? ::new (page->data()) RunList : nullptr;
  }
  void destroy() { free_page(Page::containing(this)); }

  Run& find(u64 key) {
    Run* run = cursor_;
    while (run->first_ > key) run = run->previous_;
    while (run->next_->first_ <= key) run = run->next_;
    return *(cursor_ = run);
  }

  // Calls visit(Run&) in ascending order for those that overlap the range.
  void for_each(Range range, auto visit) {
    if (range.empty()) return;
    for (Run* run = &find(range.first); run->first_ < range.end; run = run->next_) visit(*run);
  }

  // How many more runs fit.
  size_t room() const { return room_; }
  bool has_room_to_cut(Range range) {
    return room_ >= 2 ||
           (find(range.end).first_ == range.end && find(range.first).first_ == range.first);
  }

  bool is_empty() const { return room_ == kCapacity - 1 && Bits::absent(Bits::of(cursor_->value)); }
  // Fills an empty list with translate(Range, Value) of each present run, up to the first failure.
  Result<> copy_to(RunList& copy, auto translate) const {
    Run* last = copy.cursor_;
    for (const Run* run = end_.next_; run != &end_; run = run->next_) {
      if (run->first_ > 0) last = copy.split(last, run->first_);
      last->value = Value();
      if (!Bits::absent(Bits::of(run->value)))
        last->value = TRY(translate(run->keys(), run->value));
    }
    return {};
  }

  // For these two there must be room to cut the range, which is not empty.

  // Makes runs start at both its ends, and returns the first.
  Run& cut(Range range) {
    Run* first = &find(range.first);
    if (first->first_ < range.first) cursor_ = first = split(first, range.first);
    Run* last = first;
    while (last->next_->first_ < range.end) last = last->next_;
    if (last->next_->first_ > range.end) split(last, range.end);
    return *first;
  }

  void fill(Range range, Value value) {
    Run* run = &cut(range);
    run->value = value;
    while (run->next_->first_ < range.end) remove(run->next_);
    if (continues(run, run->next_)) remove(run->next_);
    if (continues(run, run->previous_)) cursor_ = run->previous_, remove(run);
  }

 private:
  using Bits = ValueBits<Value>;
  static constexpr size_t kCapacity = kPageSize / sizeof(Run) - 2;

  // The page's other bytes are left as they were found.
  RunList() {
    end_.first_ = UINT64_MAX;
    end_.next_ = end_.previous_ = cursor_;
    cursor_->value = Value();
    cursor_->first_ = 0;
    cursor_->next_ = cursor_->previous_ = &end_;
  }

  Run* runs() { return reinterpret_cast<Run*>(storage_); }

  bool continues(const Run* run, const Run* other) const {
    return other != &end_ && Bits::same(Bits::of(run->value), Bits::of(other->value));
  }

  // Returns the later part. If none has been freed, those in use are the first in the storage.
  Run* split(Run* run, u64 key) {
    ASSERT(room_ > 0);
    Run* later = free_ ? std::exchange(free_, free_->next_) : &runs()[kCapacity - room_];
    room_--;
    later->value = run->value;
    later->first_ = key;
    later->previous_ = run;
    later->next_ = run->next_;
    return run->next_ = run->next_->previous_ = later;
  }

  // The run before it takes over its keys.
  void remove(Run* run) {
    run->previous_->next_ = run->next_;
    run->next_->previous_ = run->previous_;
    run->next_ = std::exchange(free_, run);
    room_++;
  }

  Run* cursor_ = runs();
  Run* free_ = nullptr;
  size_t room_ = kCapacity - 1;
  Run end_;  // it closes the ring
  alignas(Run) u8 storage_[kCapacity * sizeof(Run)];
};
