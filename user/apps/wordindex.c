/* Builds an inverted index, with a thread on each CPU.
 *
 * A document is one line: its number, then words. The threads first turn documents into postings,
 * which they divide among partitions by word. Then each sorts one partition and writes its part of
 * the index, a line for each word with the documents that hold it.
 *
 * Given a directory, with a file for each document, it keeps the postings in files, as Psearchy
 * does. Given one file, it maps that and keeps them in memory, as Metis does. */
#include <ctype.h>
#include <fcntl.h>
#include <glob.h>
#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/arguments.h"
#include "lib/cpus.h"
#include "lib/must.h"

enum { WORD_BYTES = 12, HASH_MULTIPLIER = 31 };

struct posting {
  char word[WORD_BYTES]; /* cut short, or padded with zeros */
  unsigned document;
};

/* The postings that one thread found for one partition. */
struct run {
  FILE* stream;
  char* buffer;
  size_t size;
};

static size_t threads;
static struct run* runs; /* by thread, then by partition */
static pthread_barrier_t all_mapped;
static const char* output;
static glob_t files;
static const char* corpus; /* NULL if the documents are in files */
static size_t corpus_size;

static void* checked(void* result, const char* what) {
  if (!result || result == MAP_FAILED) err(EXIT_FAILURE, "%s", what);
  return result;
}

/* Returns where the next document starts. */
static const char* map_document(struct run* own, const char* text, const char* end) {
  unsigned document = 0;
  for (; text < end && isdigit(*text); text++) document = document * 10 + (*text - '0');
  while (text < end) {
    if (*text++ == '\n') break;
    struct posting posting = {.document = document};
    size_t hash = 0;
    for (size_t length = 0; text < end && isalpha(*text); text++) {
      if (length == WORD_BYTES) continue;
      posting.word[length++] = *text;
      hash = hash * HASH_MULTIPLIER + *text;
    }
    if (posting.word[0]) fwrite(&posting, sizeof posting, 1, own[hash % threads].stream);
  }
  return text;
}

static void map_files(size_t self, struct run* own) {
  char* line = NULL;
  size_t capacity = 0;
  for (size_t index = self; index < files.gl_pathc; index += threads) {
    FILE* file = checked(fopen(files.gl_pathv[index], "r"), files.gl_pathv[index]);
    for (ssize_t size; (size = getline(&line, &capacity, file)) > 0;) {
      map_document(own, line, line + size);
    }
    if (ferror(file)) err(EXIT_FAILURE, "%s", files.gl_pathv[index]);
    MUST(fclose(file));
  }
  free(line);
}

/* A thread has the documents that start in its share of the bytes. */
static void map_corpus(size_t self, struct run* own) {
  const char* end = corpus + corpus_size;
  const char* text = corpus + corpus_size * self / threads;
  while (text > corpus && text < end && text[-1] != '\n') text++;
  while (text < corpus + corpus_size * (self + 1) / threads) text = map_document(own, text, end);
}

static void map(size_t self) {
  struct run* own = &runs[self * threads];
  for (struct run* run = own; run < own + threads; run++) {
    run->stream = checked(corpus ? open_memstream(&run->buffer, &run->size) : tmpfile(), "a run");
  }
  corpus ? map_corpus(self, own) : map_files(self, own);
  for (struct run* run = own; run < own + threads; run++) {
    if (fflush(run->stream) != 0 || ferror(run->stream)) err(EXIT_FAILURE, "writing a run");
    run->size = MUST(ftell(run->stream));
  }
}

static struct posting* gather(size_t partition, size_t* count) {
  char* all = NULL;
  size_t size = 0;
  for (struct run* run = &runs[partition]; run < runs + threads * threads; run += threads) {
    all = checked(realloc(all, size + run->size + 1), "gathering runs");
    if (corpus) {
      memcpy(all + size, run->buffer, run->size);
    } else {
      MUST_MOVE(pread(fileno(run->stream), all + size, run->size, 0), run->size);
    }
    size += run->size;
    MUST(fclose(run->stream));
    free(run->buffer);
  }
  *count = size / sizeof(struct posting);
  return (struct posting*)all;
}

static int compare_postings(const void* first, const void* second) {
  const struct posting* a = first;
  const struct posting* b = second;
  const int order = memcmp(a->word, b->word, WORD_BYTES);
  return order ? order : (a->document > b->document) - (a->document < b->document);
}

static void reduce(size_t partition) {
  size_t count = 0;
  struct posting* postings = gather(partition, &count);
  if (count) qsort(postings, count, sizeof *postings, compare_postings);

  char path[PATH_MAX];
  snprintf(path, sizeof path, "%s/%zu", output, partition);
  FILE* part = checked(fopen(path, "w"), path);
  for (const struct posting* each = postings; each < postings + count; each++) {
    if (each == postings || memcmp(each[-1].word, each->word, WORD_BYTES) != 0) {
      fprintf(part, "%s%.*s", each == postings ? "" : "\n", WORD_BYTES, each->word);
    } else if (each[-1].document == each->document) {
      continue;
    }
    fprintf(part, " %u", each->document);
  }
  if (count) fputc('\n', part);
  if (ferror(part) || fclose(part) != 0) err(EXIT_FAILURE, "%s", path);
  free(postings);
}

static void* work(void* own_runs) {
  const size_t self = ((struct run*)own_runs - runs) / threads;
  pin_to_cpu((int)self);
  map(self);
  pthread_barrier_wait(&all_mapped);
  reduce(self);
  return NULL;
}

static void open_input(const char* path) {
  struct stat status;
  const int input = open(path, O_RDONLY);
  if (input < 0 || fstat(input, &status) < 0) err(EXIT_FAILURE, "%s", path);
  if (S_ISDIR(status.st_mode)) {
    char pattern[PATH_MAX];
    snprintf(pattern, sizeof pattern, "%s/*", path);
    if (glob(pattern, GLOB_NOSORT, NULL, &files) != 0) errx(EXIT_FAILURE, "%s is empty", path);
  } else {
    corpus_size = status.st_size;
    if (!corpus_size) errx(EXIT_FAILURE, "%s is empty", path);
    corpus = checked(mmap(NULL, corpus_size, PROT_READ, MAP_PRIVATE, input, 0), path);
  }
}

int main(int argc, char** argv) {
  if (argc != 3) errx(EXIT_USAGE, "usage: wordindex DIRECTORY|FILE NEW_DIRECTORY");
  open_input(argv[1]);
  output = argv[2];
  if (mkdir(output, 0777) < 0) err(EXIT_FAILURE, "%s", output);

  threads = cpu_count();
  runs = checked(calloc(threads * threads, sizeof *runs), "runs");
  pthread_t* ids = (pthread_t*)checked(calloc(threads, sizeof(pthread_t)), "threads");
  MUST_BE_ZERO(pthread_barrier_init(&all_mapped, NULL, threads));
  for (size_t index = 1; index < threads; index++) {
    MUST_BE_ZERO(pthread_create(&ids[index], NULL, work, &runs[index * threads]));
  }
  work(runs);
  for (size_t index = 1; index < threads; index++) MUST_BE_ZERO(pthread_join(ids[index], NULL));
  free((void*)ids);
  return EXIT_SUCCESS;
}
