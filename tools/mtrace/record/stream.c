#include "stream.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

enum { BUFFERED = 4096 };

struct stream streams[MAX_CORES];

static char* directory;
static uint64_t room; /* in events */
static bool overflowed;

static void check(bool succeeded) {
  if (!succeeded) fail("cannot write a trace in %s: %s", directory, strerror(errno));
}

static void write_at(const struct stream* stream, uint32_t position, const struct event* events,
                     size_t count) {
  errno = ENOSPC; /* for a short write */
  const size_t size = count * sizeof *events;
  check(pwrite(stream->file, events, size, (off_t)(position * sizeof *events)) == (ssize_t)size);
}

static void flush(struct stream* stream) {
  const uint32_t count = stream->length - stream->written;
  overflowed |= count > room;
  if (!overflowed) {
    write_at(stream, stream->written, stream->buffer, count);
    room -= count;
  }
  stream->written = stream->length;
}

static char* path_of(unsigned core) { return g_strdup_printf("%s/%u", directory, core); }

static void close_stream(struct stream* stream) {
  if (stream->buffer) check(close(stream->file) == 0);
  g_free(stream->buffer);
  *stream = (struct stream){0};
}

void begin_streams(const char* path, uint64_t most_bytes) {
  g_free(directory);
  directory = g_strdup(path);
  check(g_mkdir_with_parents(directory, 0700) == 0);
  for (unsigned core = 0; core < MAX_CORES; core++) {
    g_autofree char* file = path_of(core);
    if (streams[core].buffer) check(unlink(file) == 0);
    close_stream(&streams[core]);
  }
  room = MIN(most_bytes / sizeof(struct event), UINT32_MAX);
  overflowed = false;
}

bool finish_streams(void) {
  for (unsigned core = 0; core < MAX_CORES; core++) {
    if (streams[core].owed) append(core, (struct event){.kind = EVENT_WORK});
    if (streams[core].buffer) flush(&streams[core]);
    close_stream(&streams[core]);
  }
  return !overflowed;
}

void append(unsigned core, struct event event) {
  struct stream* stream = &streams[core];
  if (!stream->buffer) {
    g_autofree char* path = path_of(core);
    stream->file = open(path, O_RDWR | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    check(stream->file >= 0);
    stream->buffer = g_new(struct event, BUFFERED);
  }
  if (stream->length - stream->written == BUFFERED) flush(stream);
  event.instructions = stream->owed;
  event.in_tick = stream->in_tick;
  stream->owed = 0;
  stream->buffer[stream->length++ - stream->written] = event;
}

struct event* last_event(unsigned core) {
  const struct stream* stream = &streams[core];
  const uint32_t buffered = stream->length - stream->written;
  return buffered ? &stream->buffer[buffered - 1] : NULL;
}

void set_lock_role(unsigned core, uint32_t position, enum lock_role role, uint32_t site) {
  const struct stream* stream = &streams[core];
  const bool is_filed = position < stream->written;
  if (is_filed && overflowed) return;
  struct event filed;
  struct event* event = is_filed ? &filed : &stream->buffer[position - stream->written];
  if (is_filed)
    check(pread(stream->file, event, sizeof filed, (off_t)(position * sizeof filed)) > 0);
  event->lock = role;
  event->site = site;
  if (is_filed) write_at(stream, position, event, 1);
}

void rewind_stream(unsigned core, uint32_t position) {
  struct stream* stream = &streams[core];
  if (position < stream->written) return;
  stream->length = position;
  stream->owed = 0;
}
