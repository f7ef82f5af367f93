#include "kernel/vdso/vdso.hh"

#include "kernel/arch/cpu/image.hh"
#include "kernel/time/clock.hh"

extern "C" const u8 vdso_image[];

namespace {

// Every program sees the same two pages of the kernel's own image, and cannot write to them.
class VdsoPages final : public PageSource {
 public:
  VdsoPages() : PageSource(Mode::kScalable) {}

  Page* resident_page(u64 index) override {
    if (index >= kVdsoPages) return nullptr;
    const void* data = index == 0 ? static_cast<const void*>(&clock_page) : vdso_image;
    return Page::at_frame(image_physical(data) >> kPageShift);
  }
  Result<Page*> page_for_fault(u64 index, bool) override {
    if (index >= kVdsoPages) return Error(EFAULT);
    return resident_page(index);
  }
};

VdsoPages pages;

}  // namespace

bool is_vdso(const PageSource* source) { return source == &pages; }

Result<> map_vdso(AddressSpace& space) {
  u64 first = space.image.stack_end;
  return space.map_at({first, first + kVdsoPages}, {.protection = PROT_READ | PROT_EXEC,
                                                    .source = &pages,
                                                    .max_protection = PROT_READ | PROT_EXEC});
}
