#include "kernel/net/lwip/copies.hh"

#include "kernel/arch/cpu/image.hh"
#include "kernel/arch/mmu/paging.hh"
#include "kernel/mem/page.hh"

extern "C" const u8 lwip_start[], lwip_data[], lwip_end[], lwip_copies[], lwip_copy_spacing[];

namespace lwip {
namespace {

u64 address_of(const u8* symbol) { return reinterpret_cast<u64>(symbol); }

Result<u64*> entry_for(u64 address) {
  return or_no_memory(paging::kernel_entry(address, 0, [] {
    Page* table = allocate_zeroed_page(Use::kKernel);
    return table ? table->physical() : 0;
  }));
}

// No constant of lwIP's looks like an address within it, so every word that does is one.
Result<u64> copy_data(const u8* original, u64 distance) {
  Page* page = TRY(or_no_memory(allocate_page(Use::kKernel)));
  copy_page(page->data(), original);
  for (u64& word : std::span(page->data<u64>(), kPageSize / sizeof(u64))) {
    if (word >= address_of(lwip_start) && word < address_of(lwip_end)) word += distance;
  }
  return page->physical();
}

}  // namespace

PER_CORE PerCore<u64> copy_distance;

Result<u64> make_copy(unsigned number) {
  using namespace paging;
  u64 distance =
      address_of(lwip_copies) + number * address_of(lwip_copy_spacing) - address_of(lwip_start);
  for (const u8* page = lwip_start; page < lwip_end; page += kPageSize) {
    u64 entry = page < lwip_data ? image_physical(page) | kPresent | kAccessed
                                 : TRY(copy_data(page, distance)) | kKernelData;
    *TRY(entry_for(address_of(page) + distance)) = entry | kGlobal;
    *TRY(entry_for(address_of(page))) |= kNoExecute;
  }
  return distance;
}

}  // namespace lwip
