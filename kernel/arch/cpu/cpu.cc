#include "kernel/arch/cpu/cpu.hh"

cpu::Leaf cpu::identify(u32 leaf, u32 subleaf) {
  auto ask = [subleaf](u32 number) {
    Leaf answer;
    asm("cpuid"
        : "=a"(answer.eax), "=b"(answer.ebx), "=c"(answer.ecx), "=d"(answer.edx)
        : "a"(number), "c"(subleaf));
    return answer;
  };
  constexpr u32 kExtended = 0x8000'0000;
  return leaf <= ask(leaf & kExtended).eax ? ask(leaf) : Leaf{};
}
