// What /proc says of System V's objects.
#pragma once

#include "kernel/arch/cpu/layout.hh"
#include "kernel/lib/format.hh"
#include "kernel/lib/result.hh"

// How many of each kind there may be.
inline constexpr int kMostIpcObjects = 4096;
inline constexpr u64 kLargestSegment = USER_LIMIT,
                     kMostSegmentPages = kMostIpcObjects * pages_for(kLargestSegment);

void print_message_queues(TextSink& text);
void print_semaphore_sets(TextSink& text);
void print_segments(TextSink& text);
void print_semaphore_limits(TextSink& text);
