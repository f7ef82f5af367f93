// What the files of /proc say, in Linux's formats. A figure about what Abel has not, such as swap,
// is zero.
#pragma once

#include "fs/procfs/tree.hh"

namespace proc {

// A figure is zero if it is not given.
struct Figure {
  const char* label;
  u64 value = 0;
};
// Lines as in `meminfo`, for values that count units of so many bytes.
void print_sizes(TextSink& text, std::initializer_list<Figure> sizes, u64 unit = kPageSize);

// About a process or a thread.
Result<> print_status(TextSink& text, const Subject& subject);
void print_stat(TextSink& text, const Subject& subject);
void print_turns(TextSink& text, const Subject& subject);
Result<> print_scheduling_details(TextSink& text, const Subject& subject);
void print_wait_channel(TextSink& text, const Subject& subject);
Result<> print_transfers(TextSink& text, const Subject& subject);

extern const std::array<Entry, 5> kNamespaceLinks;

// About what has been set for it.
void print_limits(TextSink& text, const Subject& subject);
void print_personality(TextSink& text, const Subject& subject);
void print_name(TextSink& text, const Subject& subject);
Result<> store_name(std::string_view text, const Subject& subject);
void print_oom_score(TextSink& text, const Subject& subject);
void print_oom_adjustment(TextSink& text, const Subject& subject);
Result<> store_oom_adjustment(std::string_view text, const Subject& subject);
void print_old_oom_adjustment(TextSink& text, const Subject& subject);
Result<> store_old_oom_adjustment(std::string_view text, const Subject& subject);
Result<> print_timer_slack(TextSink& text, const Subject& subject);
Result<> store_timer_slack(std::string_view text, const Subject& subject);

// About its memory. All but the first and the last two have safe points.
void print_memory_totals(TextSink& text, const Subject& subject);
void print_memory_status(TextSink& text, const Subject& subject);
void print_arguments(TextSink& text, const Subject& subject);
Result<> print_environment(TextSink& text, const Subject& subject);
Result<> print_auxiliary_vector(TextSink& text, const Subject& subject);
Result<> print_maps(TextSink& text, const Subject& subject);
Result<> print_maps_with_sizes(TextSink& text, const Subject& subject);
Result<> print_sizes_of_maps(TextSink& text, const Subject& subject);
Result<> print_numa_maps(TextSink& text, const Subject& subject);
Result<Path> executable_of(const Subject& subject);
Result<Ref<File>> open_memory(int flags, const Subject& subject);

// About its descriptors.
extern const Series kDescriptorLinks, kDescriptorDetails;
// It has safe points, so the caller holds the file.
void print_locks_through(TextSink& text, File& file, u64 table_id);
u64 count_descriptors(const Subject& subject);
// The size that Linux's table would have.
u64 descriptor_capacity(const Subject& subject);

// About the machine.
void print_core_times(TextSink& text);
void print_core_turns(TextSink& text);
void print_interrupts(TextSink& text);
void print_locks(TextSink& text);
void print_memory(TextSink& text);
void print_paging(TextSink& text);
void print_load(TextSink& text);
void print_uptime(TextSink& text);
void print_processors(TextSink& text);

// The limit on real-time threads.
void print_throttle_period(TextSink& text);
Result<> store_throttle_period(std::string_view text, const Subject& subject);
void print_throttle_runtime(TextSink& text);
Result<> store_throttle_runtime(std::string_view text, const Subject& subject);

// The directories /proc/PID, /proc/net and /proc/sys.
extern const Series kProcesses;
extern const std::array<Entry, 16> kNetworkFiles;
extern const std::array<Entry, 4> kSettings;
// /proc/abel.
extern const std::array<Entry, 3> kDebugging;

}  // namespace proc
