#include "kernel/arch/cpu/cpu.hh"

cpu::Leaf cpu::identify(u32 leaf, u32 subleaf) {
  auto ask = [subleaf](u32 number) {
    Leaf answer;
    asm volatile("cpuid"
                 : "=a"(answer.eax), "=b"(answer.ebx), "=c"(answer.ecx), "=d"(answer.edx)
                 : "a"(number), "c"(subleaf));
    return answer;
  };
  // Leaves come in groups, and the first of a group gives the number of its last.
  return leaf <= ask(round_down(leaf, 0x100)).eax ? ask(leaf) : Leaf{};
}
