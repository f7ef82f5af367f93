// /proc/meminfo and /proc/vmstat.
#include "fs/procfs/files.hh"
#include "kernel/arch/cpu/image.hh"
#include "kernel/mem/vmalloc.hh"
#include "kernel/mem/vmstat.hh"

namespace proc {
namespace {

// In pages.
struct Census {
  Census() {
    for_each_process_slowly([&](Process& process) {
      Borrowed<Task> thread = process.any_thread();
      const AddressSpace* space = thread ? thread->address_space.get() : nullptr;
      if (!space) return;
      tables += space->overhead_pages();
      mapped += space->file_pages();
      committed += space->data_pages();
      locked += std::min(space->locked_pages(), space->resident_pages() + space->file_pages());
    });
    mapped = std::min(mapped, cached);  // a page may have been counted in several processes
  }

  MemoryUsage memory = memory_usage();
  u64 anonymous = vmstat.anonymous_pages.total(), shmem = vmstat.shmem_pages.total();
  u64 unevictable = vmstat.file_pages.total(), cached = unevictable + shmem;
  u64 slab = vmstat.slab_pages.total(), stacks = vmstat.stack_pages.total();
  u64 tables = 0, mapped = 0, locked = 0, committed = shmem;
};

}  // namespace

void print_sizes(TextSink& text, std::initializer_list<Figure> sizes, u64 unit) {
  for (auto [label, size] : sizes) text.print("%-16s%8lu kB\n", label, size * unit / 1024);
}

// Files live in memory and nowhere else, so no page is clean, inactive or to be reclaimed.
void print_memory(TextSink& text) {
  Census now;
  print_sizes(text, {
                        {"MemTotal:", now.memory.total_pages},
                        {"MemFree:", now.memory.free_pages},
                        {"MemAvailable:", now.memory.free_pages},
                        {"Buffers:"},
                        {"Cached:", now.cached},
                        {"SwapCached:"},
                        {"Active:", now.anonymous + now.shmem},
                        {"Inactive:"},
                        {"Active(anon):", now.anonymous + now.shmem},
                        {"Inactive(anon):"},
                        {"Active(file):"},
                        {"Inactive(file):"},
                        {"Unevictable:", now.unevictable},
                        {"Mlocked:", now.locked},
                        {"SwapTotal:"},
                        {"SwapFree:"},
                        {"Dirty:"},
                        {"Writeback:"},
                        {"AnonPages:", now.anonymous},
                        {"Mapped:", now.mapped},
                        {"Shmem:", now.shmem},
                        {"KReclaimable:"},
                        {"Slab:", now.slab},
                        {"SReclaimable:"},
                        {"SUnreclaim:", now.slab},
                        {"KernelStack:", now.stacks},
                        {"PageTables:", now.tables},
                        {"SecPageTables:"},
                        {"NFS_Unstable:"},
                        {"Bounce:"},
                        {"WritebackTmp:"},
                        {"CommitLimit:", now.memory.total_pages / 2},
                        {"Committed_AS:", now.committed},
                        {"VmallocTotal:", kVmallocPages},
                        {"VmallocUsed:", vmstat.vmalloc_pages.total()},
                        {"VmallocChunk:"},
                        {"Percpu:", pages_for(percpu_end - percpu_start) * core_count()},
                        {"AnonHugePages:"},
                        {"ShmemHugePages:"},
                        {"ShmemPmdMapped:"},
                        {"FileHugePages:"},
                        {"FilePmdMapped:"},
                    });
  for (const char* label : {"Total:", "Free:", "Rsvd:", "Surp:"})
    text.print("HugePages_%-9s%5d\n", label, 0);
  print_sizes(text, {{"Hugepagesize:", kLargePages}, {"Hugetlb:"}});
}

void print_paging(TextSink& text) {
  Census now;
  const Figure lines[] = {
      {"nr_free_pages", now.memory.free_pages},
      {"nr_mlock", now.locked},
      {"nr_inactive_anon"},
      {"nr_active_anon", now.anonymous + now.shmem},
      {"nr_inactive_file"},
      {"nr_active_file"},
      {"nr_unevictable", now.unevictable},
      {"nr_slab_reclaimable"},
      {"nr_slab_unreclaimable", now.slab},
      {"nr_anon_pages", now.anonymous},
      {"nr_mapped", now.mapped},
      {"nr_file_pages", now.cached},
      {"nr_dirty"},
      {"nr_writeback"},
      {"nr_shmem", now.shmem},
      {"nr_kernel_stack", now.stacks * kPageSize / 1024},
      {"nr_page_table_pages", now.tables},
      {"pgpgin"},
      {"pgpgout"},
      {"pswpin"},
      {"pswpout"},
      {"pgfault", vmstat.page_faults.total()},
      {"pgmajfault"},
      {"oom_kill", vmstat.oom_kills.total()},
  };
  for (auto [label, value] : lines) text.print("%s %lu\n", label, value);
}

}  // namespace proc
