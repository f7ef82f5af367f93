#include "kernel/dev/net/card.hh"

#include <linux/pci_regs.h>

#include "kernel/log/log.hh"

namespace {

constexpr u16 kEthernetClass = 0x200;

const CardDriver* driver_for(const pci::Function& function) {
  for (const CardDriver* driver : {&kE1000Driver, &kE1000eDriver, &kVirtioDriver}) {
    if (function.vendor() == driver->vendor &&
        std::ranges::count(driver->devices, function.device()))
      return driver;
  }
  return nullptr;
}

}  // namespace

NetworkCard* start_card(unsigned index, steering::Plan plan) {
  NetworkCard* card = nullptr;
  unsigned count = 0;
  pci::for_each_function([&](const pci::Function& function) {
    if (function.read<u16>(PCI_CLASS_DEVICE) != kEthernetClass) return;
    FixedText<32> place;
    place.print("%04x:%04x at %02x:%02x.%x%c", function.vendor(), function.device(), function.bus,
                function.slot, function.number, '\0');
    const char* where = place.view().data();
    const CardDriver* driver = driver_for(function);
    if (!driver) return log_info("network card %s has no driver", where);
    unsigned number = count++;
    if (number != index)
      return log_info("network card %u (%s, %s) is unused", number, driver->name, where);

    Result<NetworkCard*> started = driver->start(function, plan);
    if (!started)
      return log_warning("cannot start %s %s: %s", driver->name, where,
                         pci::explain(started.error()));
    card = *started;
    log_info("eth0: %s, %s, %u queue%s, %s", driver->name, where, card->queues,
             card->queues == 1 ? "" : "s", card->interrupts ? "with interrupts" : "polled");
  });
  if (index && index >= count) log_warning("there is no network card %u", index);
  return card;
}
