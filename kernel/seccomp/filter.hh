// A filter: a program in classic BPF that gives a verdict on each system call.
//
// Most of a filter only asks which call this is. So for each call's number, the first run notes
// where that part ends, and later runs start there: often at the verdict itself.
#pragma once

#include <linux/filter.h>
#include <linux/seccomp.h>

#include "kernel/arch/cpu/trap.hh"
#include "kernel/mem/slab.hh"
#include "kernel/sync/refcache.hh"

class Filter final : public Refcounted, public SlabAllocated<Filter> {
 public:
  // EINVAL unless the code always ends, and reads only the call and what it has stored itself.
  static Result<Ref<Filter>> create(HeapArray<sock_filter> code, bool logs);

  // A SECCOMP_RET_ action and its data.
  u32 judge(const TrapFrame& call) {
    const sock_filter& first =
        code_[call.code < starts_.size() ? starts_[call.code].load(relaxed) : 0];
    return first.code == (BPF_RET | BPF_K) ? first.k : run(&first, call);
  }
  size_t length() const { return code_.size(); }

  const bool logs;  // whenever it does not allow a call

 private:
  Filter(HeapArray<sock_filter> code, bool logs)
      : Refcounted(Mode::kScalable), logs(logs), code_(std::move(code)) {
    expect_long_life();
  }
  u32 run(const sock_filter* next, const TrapFrame& call);
  const sock_filter* find_start(u32 number) const;

  alignas(kCacheLine) HeapArray<sock_filter> code_;
  std::array<std::atomic<u16>, 512> starts_{};
};
