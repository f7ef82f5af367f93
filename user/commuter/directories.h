/* The directories that tests use. They are warmed once, and serve one test after another. */
#ifndef USER_COMMUTER_DIRECTORIES_H
#define USER_COMMUTER_DIRECTORIES_H

#include "script.h"

/* Makes the working directory, once for all tests. */
void enter_test_directory(void);

/* Before the test is forked: makes sure of a spare for each directory that the script asks for. */
void stock_directories(const struct script* script);

/* Moves the next spare to the path. */
void place_directory(const char* path);

/* After the test: takes the spares back, and removes every other path that the script mentions. */
void remove_paths(const struct script* script);

#endif
