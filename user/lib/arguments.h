/* Command-line values. A bad one ends the program with EXIT_USAGE and a message that names it. */
#ifndef USER_LIB_ARGUMENTS_H
#define USER_LIB_ARGUMENTS_H

enum { EXIT_USAGE = 2 };

long parse_count(const char* option, const char* text, long maximum);
double parse_seconds(const char* option, const char* text);

#endif
