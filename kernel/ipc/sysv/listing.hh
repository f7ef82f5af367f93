// What /proc says of System V's objects.
#pragma once

#include "kernel/ipc/sysv/limits.hh"
#include "kernel/lib/format.hh"

Result<> print_message_queues(TextSink& text);
Result<> print_semaphore_sets(TextSink& text);
Result<> print_segments(TextSink& text);
