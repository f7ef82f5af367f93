#include "step.h"

#include <string.h>

#include "../event.h"
#include "../mtrace.h"

static GHashTable* steps;
static GPtrArray* numbered;

__attribute__((constructor)) static void make_tables(void) {
  steps = table_new();
  numbered = g_ptr_array_new();
}

static bool is_prefix(uint8_t byte) {
  return (byte & 0xf0) == 0x40 ||
         (byte && strchr("\xf0\xf2\xf3\x26\x2e\x36\x3e\x64\x65\x66\x67", byte));
}

static enum action action_of(const struct site* site) {
  uint64_t code = site->code;
  while (is_prefix(code)) code >>= 8;
  const bool two_bytes = (uint8_t)code == 0x0f;
  if (two_bytes) code >>= 8;
  const uint8_t opcode = code;
  const uint8_t addressing = code >> 8;
  const unsigned reg = addressing >> 3 & 7;
  if (site->kind != KIND_LOCKED) {
    if (!two_bytes && (opcode == 0xe8 || (opcode == 0xff && reg == 2))) return ACTION_CALL;
    if (two_bytes && opcode == 0x01 && reg == 7 && addressing < 0xc0) return ACTION_FLUSH_PAGE;
    return two_bytes && opcode == 0x22 && reg == 3 ? ACTION_FLUSH_TLB : ACTION_OTHER;
  }
  if (!two_bytes) {
    const bool has_constant = (opcode & 0xfc) == 0x80;
    if ((opcode & 0xfe) == 0x20 || (has_constant && reg == 4)) return ACTION_CLEAR;
    const bool is_or = (opcode & 0xfe) == 0x08 || (has_constant && reg == 1);
    return is_or || (opcode & 0xfe) == 0x86 ? ACTION_SET : ACTION_OTHER;
  }
  if (opcode == 0xab || (opcode == 0xba && reg == 5)) return ACTION_SET;
  if (opcode == 0xb3 || (opcode == 0xba && reg == 6)) return ACTION_CLEAR;
  if ((opcode & 0xfe) == 0xb0) return ACTION_SWAP;
  return (opcode & 0xfe) == 0xc0 ? ACTION_ADD : ACTION_OTHER;
}

struct step* step_of(const struct site* site) {
  struct step* step = table_obtain(steps, (uintptr_t)site, sizeof *step);
  step->site = site;
  step->action = action_of(site);
  return step;
}

uint32_t number_of(struct step* step) {
  if (!step) return 0;
  if (!step->number && numbered->len + 1 < 1U << SITE_BITS) {
    g_ptr_array_add(numbered, step);
    step->number = numbered->len;
  }
  return step->number;
}

void report_steps(FILE* output) {
  fputs(",\"sites\":[[0,0]", output);
  for (size_t index = 0; index < numbered->len; index++) {
    struct step* step = numbered->pdata[index];
    fprintf(output, ",[%" PRIu64 ",%" PRIu64 "]", step->site->pc, step->site->code);
    step->number = 0;
  }
  fputc(']', output);
  g_ptr_array_set_size(numbered, 0);
}
