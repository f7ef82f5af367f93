// What the files of /proc say, in Linux's formats. A figure about what Abel has not, such as swap,
// is zero.
#pragma once

#include "fs/proc/tree.hh"

namespace proc {

// A line of `meminfo` or `smaps`.
void print_size(TextSink& text, const char* label, u64 bytes);

// About a process or a thread.
void print_stat(TextSink& text, const Subject& subject);
void print_status(TextSink& text, const Subject& subject);
void print_limits(TextSink& text, const Subject& subject);
void print_name(TextSink& text, const Subject& subject);
Result<> store_name(std::string_view text, const Subject& subject);

// About its memory.
void print_memory_totals(TextSink& text, const Subject& subject);
void print_arguments(TextSink& text, const Subject& subject);
Result<> print_environment(TextSink& text, const Subject& subject);
Result<> print_maps(TextSink& text, const Subject& subject);
Result<> print_maps_with_sizes(TextSink& text, const Subject& subject);
Result<Location> executable_of(const Subject& subject);

// About its descriptors.
extern const Series kDescriptorLinks, kDescriptorDetails;
u64 count_descriptors(const Subject& subject);

// About the machine.
void print_core_times(TextSink& text);
void print_interrupts(TextSink& text);
void print_memory(TextSink& text);
void print_paging(TextSink& text);
void print_load(TextSink& text);
void print_uptime(TextSink& text);
void print_processors(TextSink& text);

// The directories /proc/PID, /proc/net and /proc/sys.
extern const Series kProcesses;
extern const std::array<Entry, 15> kNetworkFiles;
extern const std::array<Entry, 4> kSettings;
// /proc/abel, which kernel/debug defines.
extern const std::array<Entry, 3> kDebugging;

}  // namespace proc
