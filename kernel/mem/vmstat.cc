#include "kernel/mem/vmstat.hh"

PER_CORE Vmstat vmstat;
