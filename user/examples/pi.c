/* Throws darts to estimate pi. Each thread counts its own hits, and yet it scales badly. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

enum { DARTS = 3000000, MOST_THREADS = 255 };
static _Atomic long hits[MOST_THREADS];
static long threads;

static void* throw_darts(void* argument) {
  const long self = (long)argument;
  unsigned long random = self;
  for (long dart = self; dart < DARTS; dart += threads) {
    random = random * 6364136223846793005 + 1442695040888963407;
    const unsigned long x = random >> 48, y = random >> 32 & 0xffff;
    if (x * x + y * y < 1UL << 32) hits[self]++;
  }
  return NULL;
}

int main(int argc, char** argv) {
  threads = argc == 2 ? strtol(argv[1], NULL, 10) : 0;
  if (threads < 1 || threads > MOST_THREADS) return fputs("usage: pi THREADS\n", stderr), 2;
  pthread_t ids[MOST_THREADS];
  long total = 0;
  for (long i = 0; i < threads; i++) pthread_create(&ids[i], NULL, throw_darts, (void*)i);
  for (long i = 0; i < threads; i++) pthread_join(ids[i], NULL);
  for (long i = 0; i < threads; i++) total += hits[i];
  printf("%.2f\n", 4.0 * (double)total / DARTS);
}
