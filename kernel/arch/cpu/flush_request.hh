// Requests that other cores flush their TLBs. The kernel takes no interrupts, so a core serves them
// in every spin loop, as well as in the shootdown interrupt.
//
// A core makes one request at a time, and keeps it in a line of its own. Each core has another
// line, with a bit for each core whose request it has yet to serve.
#pragma once

#include "kernel/arch/cpu/tlb.hh"

struct FlushRequest {
  enum class Scope : u8 {
    kNothing,  // the core only executes a serialising instruction
    kPages,
    kEverything,
  };
  Scope scope;
  tlb::Space space = nullptr;
  tlb::Pages pages = {};
};

// This core's last request has been served by all whom it asked.
void set_flush_request(const FlushRequest& request);
void ask_to_flush(unsigned core);
bool has_flushed(unsigned core);

void serve_shootdowns();
