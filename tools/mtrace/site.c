#include "site.h"

#include <abel/marker.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "support.h"

enum { LONGEST_INSTRUCTION = 15, MARKER_LIMIT = 16 };

const char* const role_names[ROLE_COUNT] = {"user",      "syscall",   "fault", "shootdown", "timer",
                                            "interrupt", "tick-work", "copy",  "label"};

struct range {
  uint64_t start;
  uint64_t end;
  enum role role;
};

GPtrArray* sites;

static GHashTable* site_table;
static GArray* ranges;

__attribute__((constructor)) static void make_tables(void) {
  sites = g_ptr_array_new();
  site_table = table_new();
  ranges = ARRAY_OF(struct range);
}

static enum role parse_role(const char* name) {
  for (enum role role = ROLE_NONE; role < ROLE_COUNT; role++) {
    if (strcmp(name, role_names[role]) == 0) return role;
  }
  fail("unknown role '%s'", name);
}

void load_roles(const char* path) {
  FILE* file = fopen(path, "r");
  if (!file) fail("cannot read %s: %s", path, strerror(errno));
  char line[128];
  while (fgets(line, sizeof line, file)) {
    line[strcspn(line, "\r\n")] = '\0';
    char* rest = line;
    struct range range;
    range.start = strtoull(rest, &rest, 16);
    range.end = strtoull(rest, &rest, 16);
    range.role = parse_role(rest + strspn(rest, " "));
    g_array_append_val(ranges, range);
  }
  fclose(file);
}

static int compare_with_range(const void* key, const void* element) {
  const uint64_t pc = *(const uint64_t*)key;
  const struct range* range = element;
  return pc < range->start ? -1 : pc >= range->end;
}

static enum role role_at(uint64_t pc) {
  if (!ranges->len) return ROLE_NONE;
  const struct range* range =
      bsearch(&pc, ranges->data, ranges->len, sizeof *range, compare_with_range);
  return range ? range->role : ROLE_NONE;
}

struct prefixes {
  bool lock;
  bool repeat;
  bool gs;
  uint8_t rex;
};

/* Returns where the opcode starts. */
static const uint8_t* read_prefixes(const uint8_t* code, struct prefixes* prefixes) {
  for (;; code++) {
    switch (*code) {
      case 0xf0: prefixes->lock = true; break;
      case 0xf2:
      case 0xf3: prefixes->repeat = true; break;
      case 0x65: prefixes->gs = true; break;
      case 0x26:
      case 0x2e:
      case 0x36:
      case 0x3e:
      case 0x64:
      case 0x66:
      case 0x67: break;
      default:
        if ((*code & 0xf0) != 0x40) return code;
        prefixes->rex = *code;
    }
  }
}

static int64_t displacement(const uint8_t* code) {
  int32_t value;
  memcpy(&value, code, sizeof value);
  return value;
}

static enum kind decode_two_byte(const uint8_t* opcode, struct site* site) {
  const bool in_memory = opcode[2] >> 6 != 3;
  const unsigned extension = opcode[2] >> 3 & 7; /* of the opcode, or a control register's number */
  switch (opcode[1]) {
    case 0x01: return in_memory && extension == 7 ? KIND_FLUSH_PAGE : KIND_PLAIN; /* invlpg */
    case 0x05: return KIND_SYSCALL;
    case 0x07: return KIND_SYSRET;
    case 0x1e: return KIND_NOP; /* endbr64 */
    case 0x1f:
      site->operand = displacement(opcode + 3) - ABEL_MARKER_BASE;
      return opcode[2] == 0x80 && site->operand < MARKER_LIMIT ? KIND_MARKER : KIND_NOP;
    case 0x22:
      if (extension == 3) return KIND_WRITE_CR3;
      return extension == 4 ? KIND_WRITE_CR4 : KIND_PLAIN;
    case 0x30: return KIND_WRITE_MSR;
    default: return KIND_PLAIN;
  }
}

/* Only a load from a fixed offset reveals the base of the segment. */
static enum kind decode_gs_load(const uint8_t* opcode, size_t size, struct site* site) {
  const uint8_t addressing = opcode[1] & 0xc7;
  if (addressing == 0x05) {
    site->operand = site->pc + size + displacement(opcode + 2);
  } else if (addressing == 0x04 && opcode[2] == 0x25) {
    site->operand = displacement(opcode + 3);
  } else {
    return KIND_PLAIN;
  }
  return KIND_PER_CORE_LOAD;
}

static bool is_string_opcode(uint8_t opcode) {
  return (opcode >= 0x6c && opcode <= 0x6f) || (opcode >= 0xa4 && opcode <= 0xa7) ||
         (opcode >= 0xaa && opcode <= 0xaf);
}

static enum kind decode(const uint8_t* code, size_t size, struct site* site) {
  struct prefixes prefixes = {0};
  const uint8_t* opcode = read_prefixes(code, &prefixes);
  if (prefixes.lock) return KIND_LOCKED;
  switch (*opcode) {
    case 0x0f: return decode_two_byte(opcode, site);
    case 0x86:
    case 0x87: return opcode[1] >> 6 == 3 ? KIND_PLAIN : KIND_LOCKED; /* xchg with memory */
    case 0x8b: return prefixes.gs ? decode_gs_load(opcode, size, site) : KIND_PLAIN;
    case 0x90:
      if (prefixes.rex & 1) return KIND_PLAIN; /* xchg with %r8 */
      return prefixes.repeat ? KIND_PAUSE : KIND_NOP;
    case 0xc3: return KIND_RETURN;
    case 0xcf: return KIND_IRET;
    case 0xf4: return KIND_HALT;
    default: return prefixes.repeat && is_string_opcode(*opcode) ? KIND_REPEATED : KIND_PLAIN;
  }
}

struct site* site_of(const struct qemu_plugin_insn* instruction) {
  uint8_t code[2 * LONGEST_INSTRUCTION] = {0}; /* the decoder may look past the end */
  size_t size = qemu_plugin_insn_size(instruction);
  if (size > LONGEST_INSTRUCTION) size = LONGEST_INSTRUCTION;
  const void* bytes = qemu_plugin_insn_data(instruction, code, size);
  if (!qemu_plugin_register_vcpu_tb_exec_cond_cb) memcpy(code, bytes, size);

  struct site decoded = {.pc = qemu_plugin_insn_vaddr(instruction)};
  decoded.kind = decode(code, size, &decoded);
  memcpy(&decoded.code, code, sizeof decoded.code);

  /* Programs share addresses, so the address alone is no key. */
  struct site* site = table_obtain(site_table, hash_pair(decoded.pc, decoded.code), sizeof *site);
  if (g_hash_table_size(site_table) > sites->len) g_ptr_array_add(sites, site);
  decoded.executions = site->executions;
  decoded.role = role_at(decoded.pc);
  *site = decoded;
  return site;
}
