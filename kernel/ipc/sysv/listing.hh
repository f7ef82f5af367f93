// What /proc says of System V's objects.
#pragma once

#include "kernel/ipc/sysv/limits.hh"
#include "kernel/lib/format.hh"

void print_message_queues(TextSink& text);
void print_semaphore_sets(TextSink& text);
void print_segments(TextSink& text);
