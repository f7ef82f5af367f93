/* Windows: the stretches of a run that the guest's markers ask a mode to report on. */
#ifndef MTRACE_WINDOW_H
#define MTRACE_WINDOW_H

#include <stdio.h>

#include "mtrace.h"

void report_windows_to(FILE* file, const struct mode* reporter);

/* An execute_callback, for a site that is a marker. */
void marker_executed(unsigned core, void* site);

/* Reports the open window, if there is one, as unfinished. */
void abandon_window(void);

#endif
