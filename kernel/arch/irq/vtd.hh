// Intel's VT-d, as far as it remaps interrupts. In x2APIC mode a chipset may pass no others.
#pragma once

#include "kernel/lib/base.hh"

namespace vtd {

// Undoes what the firmware left on, so that devices reach memory and interrupts pass unchanged.
void reset();

// Whether the DMAR table asks for xAPIC mode.
bool firmware_prefers_xapic();
// For x2APIC mode. False if the machine cannot do it.
bool enable();
bool enabled();
// Whether the machine said that it could, and then did not.
bool failed();

// What a device writes, and where, to interrupt the boot core. kNmiVector gives an NMI.
struct Message {
  u32 address, data;
};
enum class Trigger : u8 { kEdge, kLevel };
Message message_for(u8 vector, Trigger trigger = Trigger::kEdge);
// The same for kQueueVector on any core, if a device can reach that one.
std::optional<Message> queue_message_for(unsigned core);

}  // namespace vtd
