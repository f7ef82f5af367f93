/* Prints the time-stamp counter. */
#include <stdio.h>

int main(void) { return printf("%llu\n", __builtin_ia32_rdtsc()) < 0; }
