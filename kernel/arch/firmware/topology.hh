// Which cores and memory the machine has, and how they are grouped.
#pragma once

#include "kernel/arch/cpu/core.hh"
#include "kernel/arch/firmware/boot_info.hh"

inline constexpr unsigned kMaxNodes = 64;

struct Processor {
  u32 apic_id;
  u16 node;
  // These are known once it has started.
  u16 socket;
  u16 core_in_socket;  // hardware threads share one
  u32 initial_apic_id;
};

// Reads the firmware's tables.
void read_topology(u32 boot_apic_id);
// Each core finds its own socket, since the ID that firmware gave it may not tell.
void locate_this_core(Processor& processor);

// All that the firmware lists, with the boot processor first and then in the firmware's order.
std::span<const Processor> listed_processors();
// How many more it lists, beyond kMaxCores.
unsigned excess_processors();
// Those that have started, by core number.
extern std::array<Processor, kMaxCores> started_processors;
inline const Processor& processor_of(unsigned core) { return started_processors[core]; }

// NUMA nodes are numbered from zero. One may lack cores or memory.
unsigned node_count();
// Ten from a node to itself.
unsigned node_distance(unsigned from, unsigned to);

// The node that holds `address`, and an address up to which it goes on doing so.
struct NodeExtent {
  unsigned node;
  u64 end;
};
NodeExtent node_at(u64 address);
