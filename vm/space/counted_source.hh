// A source that knows how many mappings it has, as a System V segment must.
//
// Each core counts the mappings that it makes and those that it ends, on a line of its own, so
// processes that have the source mapped can fork and exit without meeting. The lines of all but the
// creator's core are made when they are first needed.
#pragma once

#include "vm/space/page_source.hh"

class CountedSource : public PageSource {
 public:
  // Null if it is of another kind.
  static CountedSource* from(PageSource* source) {
    return source && source->is_counted() ? static_cast<CountedSource*>(source) : nullptr;
  }

  void note_mapping_made() { own_counts().made++; }
  void note_mapping_ended() { own_counts().ended++; }
  // While others change it, this may be too high, but never too low.
  u64 mappings() const;

 protected:
  CountedSource() : PageSource(Mode::kScalable, true) {}
  ~CountedSource() override;

 private:
  struct alignas(kCacheLine) Counts {
    std::atomic<u64> made = 0, ended = 0;
  };
  Counts& own_counts();
  u64 sum(std::atomic<u64> Counts::* field) const;

  alignas(kCacheLine) const unsigned home_core_ = this_core();
  std::atomic<Counts*> other_counts_ = nullptr;  // by core
  Counts home_counts_;                           // also for any core, if memory is short
};
