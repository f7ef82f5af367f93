#include "causes.h"

#include <inttypes.h>

enum {
  OWN_ACCOUNT_TRANSFERS = 32,
  MOST_CAUSES = 100,
  MOST_USES = 12,
  MOST_SERIAL_USES = 400,
};

/* What one instruction lost, with the last of its accesses as an example. */
struct use {
  struct event example;
  unsigned core;
  double cycles;
};

struct account {
  GHashTable* uses; /* by site */
  double cycles;
  uint64_t transfers, waits;
  int64_t false_majority; /* transfers that needed none of the bytes written, less the others */
  bool is_lock;
};

static GPtrArray* accounts;
static GHashTable* site_accounts;
static struct account* serial;

static struct account* new_account(void) {
  struct account* account = g_new0(struct account, 1);
  account->uses = table_new();
  g_ptr_array_add(accounts, account);
  return account;
}

__attribute__((constructor)) static void make_tables(void) {
  accounts = g_ptr_array_new();
  site_accounts = g_hash_table_new(NULL, NULL);
  serial = new_account();
}

static struct account* account_for(const struct event* access) {
  struct line* line = line_of(access);
  if (line->account) return line->account;
  if (++line->transfers > OWN_ACCOUNT_TRANSFERS) return line->account = new_account();
  struct account* account = table_find(site_accounts, access->site);
  if (account) return account;
  g_hash_table_insert(site_accounts, GSIZE_TO_POINTER(access->site), account = new_account());
  return account;
}

static void charge(struct account* account, unsigned core, const struct event* event,
                   double cycles) {
  struct use* use = table_obtain(account->uses, event->site, sizeof *use);
  *use = (struct use){*event, core, use->cycles + cycles};
  account->cycles += cycles;
}

void charge_transfer(unsigned core, const struct event* access, double cycles) {
  const struct line* line = line_of(access);
  struct account* account = account_for(access);
  charge(account, core, access, cycles);
  account->transfers++;
  if (line->version && line->writer != core) {
    account->false_majority += bytes_of(access) & line->bytes_written ? -1 : 1;
  }
}

void charge_lock(unsigned core, const struct event* taking, double cycles, bool waited) {
  struct line* line = line_of(taking);
  if (!line->account) line->account = new_account();
  struct account* account = line->account;
  charge(account, core, taking, cycles);
  account->is_lock = true;
  account->waits += waited;
}

void charge_serial(unsigned core, uint32_t site, double cycles) {
  charge(serial, core, &(struct event){.site = site}, cycles);
}

static int compare(double first, double second) { return (first < second) - (first > second); }

static int worse_use_first(const void* first, const void* second) {
  const struct use* a = first;
  const struct use* b = second;
  return compare(a->cycles, b->cycles) ?: compare(a->example.site, b->example.site);
}

static int worse_account_first(const void* first, const void* second) {
  return compare((*(struct account* const*)first)->cycles,
                 (*(struct account* const*)second)->cycles);
}

static void print_account(FILE* output, const struct account* account) {
  const bool is_line = account != serial && !account->is_lock;
  const char* kind = account->is_lock ? "lock" : "serial";
  fprintf(output, "{\"kind\":\"%s\",\"cycles\":%.1f,\"count\":%" PRIu64, is_line ? "line" : kind,
          account->cycles, is_line ? account->transfers : account->waits);
  fprintf(output, ",\"false_sharing\":%s,\"uses\":[",
          is_line && account->false_majority > 0 ? "true" : "false");
  g_autoptr(GList) uses = g_list_sort(g_hash_table_get_values(account->uses), worse_use_first);
  unsigned room = account == serial ? MOST_SERIAL_USES : MOST_USES;
  for (const GList* item = uses; item && room-- > 0; item = item->next) {
    const struct use* use = item->data;
    const struct event* event = &use->example;
    const uint64_t high_bits = is_kernel_access(event) ? ~0ULL << ADDRESS_BITS : 0;
    fprintf(output, "%s[%u,%d,%d,%d,%" PRIu64 ",%" PRIu32 ",%.1f]", item == uses ? "" : ",",
            use->core, is_write(event->kind), event->in_tick, event->site,
            high_bits | (uint64_t)event->address, event->line, use->cycles);
  }
  fputs("]}", output);
}

void report_causes(FILE* output) {
  g_ptr_array_sort(accounts, worse_account_first);
  const char* separator = "";
  fputc('[', output);
  for (size_t index = 0; index < accounts->len; index++) {
    const struct account* account = accounts->pdata[index];
    if (account->cycles == 0 || (index >= MOST_CAUSES && account != serial)) continue;
    fputs(separator, output);
    print_account(output, account);
    separator = ",";
  }
  fputc(']', output);
}
