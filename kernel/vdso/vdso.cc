#include "kernel/vdso/vdso.hh"

#include "kernel/time/clock.hh"

extern "C" const u8 vdso_image[];

namespace {

// Every program sees the same two pages of the kernel's own image, and cannot write to them.
class VdsoPages final : public PageSource {
 public:
  static constexpr u64 kClock = 0, kImage = 1, kCount = 2;

  VdsoPages() : PageSource(Mode::kScalable) {}

  Page* resident_page(u64 index) override {
    if (index >= kCount) return nullptr;
    const void* data = index == kClock ? static_cast<const void*>(&clock_page) : vdso_image;
    return Page::at_frame((reinterpret_cast<u64>(data) - KERNEL_IMAGE_BASE) >> kPageShift);
  }
  Result<Page*> page_for_fault(u64 index, bool) override {
    if (index >= kCount) return Error(EFAULT);
    return resident_page(index);
  }
  Label label() const override { return {.name = "[vdso]"}; }
};

VdsoPages pages;

}  // namespace

Result<u64> map_vdso(AddressSpace& space, u64 end) {
  u64 first = end - VdsoPages::kCount;
  TRY(space.map_at({first, end},
                   {.protection = PROT_READ | PROT_EXEC, .source = &pages, .may_write = false}));
  return (first + VdsoPages::kImage) << kPageShift;
}
