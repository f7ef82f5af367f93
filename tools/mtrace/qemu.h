/* The part of QEMU's TCG plugin interface that mtrace uses. Debian ships no header for it. */
#ifndef MTRACE_QEMU_H
#define MTRACE_QEMU_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct qemu_plugin_tb;
struct qemu_plugin_insn;
struct qemu_plugin_hwaddr;

struct qemu_info {
  const char* target_name;
  int oldest_version;
  int current_version;
  bool system_emulation;
  int vcpus;
  int max_vcpus;
};

enum { QEMU_PLUGIN_CB_NO_REGS = 0, QEMU_PLUGIN_MEM_RW = 3 };

typedef void execute_callback(unsigned core, void* data);
typedef void memory_callback(unsigned core, uint32_t info, uint64_t address, void* data);

/* Version 7 added `data` to the first and the third, and changed their callbacks' arguments. A
 * translation's callback now gets the block and the data; before, it got the ID and the block. */
void qemu_plugin_reset(uint64_t id, void (*done)(void), void* data);
void qemu_plugin_register_atexit_cb(uint64_t id, void (*callback)(void), void* data);
void qemu_plugin_register_vcpu_tb_trans_cb(uint64_t id, void (*callback)(void*, void*), void* data);
void qemu_plugin_register_vcpu_insn_exec_cb(struct qemu_plugin_insn*, execute_callback*, int flags,
                                            void* data);
void qemu_plugin_register_vcpu_mem_cb(struct qemu_plugin_insn*, memory_callback*, int flags,
                                      int directions, void* data);

/* Into QEMU's log, if that has been given `-d plugin`. */
void qemu_plugin_outs(const char* text);

size_t qemu_plugin_tb_n_insns(const struct qemu_plugin_tb*);
struct qemu_plugin_insn* qemu_plugin_tb_get_insn(const struct qemu_plugin_tb*, size_t index);
uint64_t qemu_plugin_insn_vaddr(const struct qemu_plugin_insn*);
size_t qemu_plugin_insn_size(const struct qemu_plugin_insn*);

/* Since QEMU 9.1 this fills the buffer. Before, it ignored the last two arguments and returned
 * the bytes. */
const void* qemu_plugin_insn_data(const struct qemu_plugin_insn*, void* buffer, size_t size);

unsigned qemu_plugin_mem_size_shift(uint32_t info);
bool qemu_plugin_mem_is_store(uint32_t info);
struct qemu_plugin_hwaddr* qemu_plugin_get_hwaddr(uint32_t info, uint64_t address);
bool qemu_plugin_hwaddr_is_io(const struct qemu_plugin_hwaddr*);
uint64_t qemu_plugin_hwaddr_phys_addr(const struct qemu_plugin_hwaddr*);

/* Not part of the interface; see core.h. */
__attribute__((weak)) void* qemu_get_cpu(int number);

/* Nor is this. Like the last, it is exported by a QEMU that was built with modules. */
struct qemu_release {
  const struct {
    int64_t major, minor;
  }* number;
};
__attribute__((weak)) struct qemu_release* qmp_query_version(void* error);

/* Never called: their presence tells the versions apart. */
__attribute__((weak)) void qemu_plugin_scoreboard_new(void);                /* 9.0 */
__attribute__((weak)) void qemu_plugin_register_vcpu_tb_exec_cond_cb(void); /* 9.1 */

#endif
