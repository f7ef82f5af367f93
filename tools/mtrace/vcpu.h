/* Two services that QEMU's plugin interface lacks. A QEMU that is built with modules, as Debian's
 * is, exports the functions that give them. */
#ifndef MTRACE_VCPU_H
#define MTRACE_VCPU_H

#include <stdint.h>

/* Call this first, on the cores' thread. */
void find_vcpu_services(void);

/* Lets the next core run, once this one has finished its block of instructions. */
void yield_vcpu(void);

/* Reads up to eight bytes at a virtual address of the running core. */
uint64_t read_guest(uint64_t address, unsigned size);

#endif
