/* Command-line values. A bad one ends the program with EXIT_USAGE and a message that names it. */
#ifndef USER_LIB_ARGUMENTS_H
#define USER_LIB_ARGUMENTS_H

enum { EXIT_USAGE = 2 };

long parse_count(const char* option, const char* text, long maximum);
/* A positive number, which K, M, G or T after it multiplies by a power of 1024. */
long parse_size(const char* option, const char* text);
double parse_seconds(const char* option, const char* text);

#endif
