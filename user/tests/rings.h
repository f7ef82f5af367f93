/* Shorthand for the tests of io_uring. A test has one ring, unless it makes more. */
#ifndef USER_TESTS_RINGS_H
#define USER_TESTS_RINGS_H

#include "tests/test.h"

#include "lib/ring.h"

extern struct ring ring;

void start_ring(unsigned flags);

/* Queues an entry: its name in the test, its opcode, and designated fields. */
#define QUEUE(name, op, ...) \
  (*next_entry(&ring) =      \
       (struct io_uring_sqe){.opcode = IORING_OP_##op, .user_data = (name), __VA_ARGS__})
#define AT(pointer) ((uintptr_t)(pointer))
#define BYTES(pointer, size) .addr = AT(pointer), .len = (size)
#define AFTER(nanoseconds) BYTES(DURATION(nanoseconds), 1)

/* Submits what is queued, and waits for that entry's next completion. Others' are kept. */
struct completion completion_of(unsigned long name);
#define RESULT(name) completion_of(name).res
/* The result of one entry alone. */
#define RUN(op, ...) (QUEUE(1000, op, __VA_ARGS__), RESULT(1000))

/* Submits what is queued, and expects no completion yet. */
void expect_pending(void);

#endif
