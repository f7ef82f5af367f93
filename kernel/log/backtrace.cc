// Walks the stack without frame pointers, by a table that scripts/backtrace_table.py distils from
// the debugging information.
#include "kernel/log/backtrace.hh"

#include "kernel/arch/cpu/trap.hh"
#include "kernel/arch/mmu/paging.hh"

extern "C" const u8 text_start[], text_end[], image_end[];
extern "C" const u8 lwip_start[], lwip_copies[], lwip_copy_spacing[];
extern "C" const u64 backtrace_table[];

namespace {

// Both kinds of row are sorted, and hold from their offset in the code up to the next row's.
struct Function {
  u32 offset;
  u32 name;  // an offset into the strings
};
struct Frame {
  u32 offset;
  u16 size;       // from the base register to just above the return address; zero ends the walk
  u8 rbp_depth;   // how many words below that the caller's %rbp is saved, if it is
  bool from_rbp;  // otherwise the base is %rsp
};

struct Table {
  u32 function_count, frame_count;

  auto functions() const {
    return std::span(reinterpret_cast<const Function*>(this + 1), function_count);
  }
  auto frames() const {
    return std::span(reinterpret_cast<const Frame*>(functions().data() + function_count),
                     frame_count);
  }
  const char* strings() const {
    return reinterpret_cast<const char*>(frames().data() + frame_count);
  }
};

template <class Row>
const Row& row_for(std::span<const Row> rows, u32 offset) {
  return *(std::ranges::upper_bound(rows, offset, {}, &Row::offset) - 1);
}

const Table& table() { return *reinterpret_cast<const Table*>(backtrace_table); }

// Code in a copy of lwIP counts as the original's.
u64 place_of(u64 address) {
  if (u64 copies = reinterpret_cast<u64>(lwip_copies); address >= copies)
    return lwip_start - text_start + (address - copies) % reinterpret_cast<u64>(lwip_copy_spacing);
  return address - reinterpret_cast<u64>(text_start);
}

bool is_mapped(u64 address) {
  if (address < DIRECT_MAP_BASE) return false;
  u64 entry = paging::kernel_root();
  for (unsigned level = paging::kLevels; level-- > 0 && !(entry & paging::kLarge);) {
    entry = at_physical<u64>(entry & paging::kAddressMask)[paging::index(address, level)];
    if (!(entry & paging::kPresent)) return false;
  }
  return true;
}

// Null if it is not there: a stack may be damaged, or half-way through a switch.
template <class T>
const T* on_stack(u64 address) {
  // Early in boot the kernel has no tables of its own yet, and runs on a stack in its image.
  bool in_image = address >= reinterpret_cast<u64>(text_start) &&
                  address <= reinterpret_cast<u64>(image_end) - sizeof(T);
  bool readable = in_image || (is_mapped(address) && is_mapped(address + sizeof(T) - 1));
  return readable ? reinterpret_cast<const T*>(address) : nullptr;
}

}  // namespace

[[gnu::no_sanitize_address]] Backtrace::Backtrace(u64 rip, u64 rsp, u64 rbp, unsigned skipped) {
  bool is_return_address = false;
  while (depth_ < places_.size()) {
    u64 place = place_of(rip) - is_return_address;
    if (place >= static_cast<u64>(text_end - text_start)) return;
    skipped > 0 ? skipped-- : places_[depth_++] = place;

    std::string_view name = function_at(place);
    if (name == "enter_trap" || name == "nmi_entry") {
      const TrapFrame* trap = is_return_address ? on_stack<TrapFrame>(rsp) : nullptr;
      if (!trap || trap->from_user()) return;
      rip = trap->rip, rsp = trap->rsp, rbp = trap->rbp;
      is_return_address = false;
      continue;
    }
    const Frame& frame = row_for(table().frames(), place);
    rsp = (frame.from_rbp ? rbp : rsp) + frame.size;
    const u64* return_address = frame.size ? on_stack<u64>(rsp - sizeof(u64)) : nullptr;
    const u64* saved_rbp =
        frame.rbp_depth ? on_stack<u64>(rsp - frame.rbp_depth * sizeof(u64)) : &rbp;
    if (!return_address || !saved_rbp) return;
    rip = *return_address, rbp = *saved_rbp;
    is_return_address = true;
  }
}

[[gnu::noinline]] Backtrace Backtrace::of_caller(unsigned skipped) {
  u64 rip, rsp, rbp;
  asm volatile("mov %%rbp, %2; mov %%rsp, %1; lea (%%rip), %0" : "=a"(rip), "=c"(rsp), "=d"(rbp));
  Backtrace calls(rip, rsp, rbp, 2 + skipped);
  asm volatile("" : : : "memory");  // or that call could take the place of this frame
  return calls;
}

Backtrace Backtrace::of(const TrapFrame& frame) {
  return frame.from_user() ? Backtrace() : Backtrace(frame.rip, frame.rsp, frame.rbp, 0);
}

void Backtrace::keep_innermost(unsigned depth) {
  while (depth_ > depth) places_[--depth_] = 0;
}

void Backtrace::round_to_functions() {
  for (Place& place : std::span(places_.data(), depth_))
    place = row_for(table().functions(), place).offset;
}

const char* Backtrace::function_at(Place place) {
  return table().strings() + row_for(table().functions(), place).name;
}

const char* Backtrace::caller_named(const void* return_address) {
  return function_at(place_of(reinterpret_cast<u64>(return_address)) - 1);
}

void Backtrace::print(TextSink& sink) const {
  for (Place place : places()) {
    sink.print("  %p %s+0x%x\n", text_start + place, function_at(place),
               place - row_for(table().functions(), place).offset);
  }
}
