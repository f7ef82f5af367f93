// Walks the stack without frame pointers, by a table that scripts/backtrace_table.py distils from
// the debugging information.
#include "kernel/arch/panic.hh"
#include "kernel/arch/trap.hh"

extern "C" const u8 text_start[], text_end[];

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

}  // namespace

extern "C" const u64 backtrace_table[];

[[gnu::noinline]] void print_backtrace(TextSink& sink) {
  constexpr unsigned kMaxDepth = 32;
  const Table& table = *reinterpret_cast<const Table*>(backtrace_table);
  const u8* code;
  const u64 *rsp, *rbp;
  asm volatile("mov %%rbp, %2; mov %%rsp, %1; lea (%%rip), %0" : "=a"(code), "=c"(rsp), "=d"(rbp));

  bool interrupted = true;  // `code` is the instruction itself, rather than the one after a call
  for (unsigned depth = 0; depth < kMaxDepth && code >= text_start && code < text_end; depth++) {
    u32 offset = code - text_start - !interrupted;
    const Function& function = row_for(table.functions(), offset);
    std::string_view name = table.strings() + function.name;
    if (depth > 0)
      sink.print("  %p %s+0x%lx\n", code, name.data(), code - text_start - function.offset);

    interrupted = name == "enter_trap";
    if (interrupted) {
      const TrapFrame& trap = *reinterpret_cast<const TrapFrame*>(rsp);
      code = reinterpret_cast<const u8*>(trap.rip);
      rsp = reinterpret_cast<const u64*>(trap.rsp);
      rbp = reinterpret_cast<const u64*>(trap.rbp);
      continue;
    }
    const Frame& frame = row_for(table.frames(), offset);
    if (frame.size == 0) break;
    rsp = (frame.from_rbp ? rbp : rsp) + frame.size / sizeof(u64);
    if (frame.rbp_depth) rbp = reinterpret_cast<const u64*>(*(rsp - frame.rbp_depth));
    code = reinterpret_cast<const u8*>(rsp[-1]);
  }
}
