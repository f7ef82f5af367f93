/* Memory policies, on however many nodes there are. */
#include "lib/placement.h"

#include "bench/calls/calls.h"

static void set_and_clear_policy(__attribute__((unused)) struct worker* self) {
  MUST(set_policy(MPOL_BIND, NODE(0)));
  MUST(set_policy(MPOL_DEFAULT, 0));
}

static void bind_and_unbind(struct worker* self) {
  MUST(bind_range(self->state, self->size, MPOL_BIND, NODE(0), 0));
  MUST(bind_range(self->state, self->size, MPOL_DEFAULT, 0, 0));
}

static void fill_interleaved(struct worker* self) {
  char* memory = map_memory(NULL, self->size, READ_WRITE);
  MUST(bind_range(memory, self->size, MPOL_INTERLEAVE, ~0UL, 0));
  touch_pages(memory, self->size);
  MUST(munmap(memory, self->size));
}

static void find_node(struct worker* self) {
  MUST(get_policy(&(int){0}, NULL, self->state, MPOL_F_NODE | MPOL_F_ADDR));
}

static void find_nodes(struct worker* self) {
  const long count = self->size / PAGE_BYTES;
  char* pages[count];
  int nodes[count];
  for (long page = 0; page < count; page++) pages[page] = (char*)self->state + page * PAGE_BYTES;
  MUST(move_pages(0, count, pages, NULL, nodes, 0));
}

const struct mode placement_modes[] = {
    {"set-policy", "set_mempolicy, to bind and back", .operate = set_and_clear_policy},
    {"mbind", "mbind of N bytes in memory, to bind and back", .size = PAGE_BYTES,
     .prepare = own_memory, .operate = bind_and_unbind},
    {"fault-policy", "map N bytes, interleave them, write each page, and unmap", .size = PAGE_BYTES,
     .operate = fill_interleaved},
    {"page-node", "get_mempolicy, for the node of a page among N bytes", .size = PAGE_BYTES,
     .prepare = own_memory, .operate = find_node},
    {"page-nodes", "move_pages, for the nodes of N bytes", .size = PAGE_BYTES,
     .prepare = own_memory, .operate = find_nodes},
    {0},
};
