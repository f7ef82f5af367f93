/* Each probe prints lines of a name and seconds. It runs on the first CPU that the process may use,
 * and any partner on the second. */
#ifndef USER_CALIBRATE_PROBES_H
#define USER_CALIBRATE_PROBES_H

void probe_core(void);
void probe_instructions(void); /* prints a count */
void probe_transfers(void);
void probe_distance(void); /* only the first kind of transfer */
void probe_wakes(void);
void probe_loads(long bytes);
void probe_stream(long bytes);
void probe_pages(long pages);

/* Sorts the samples. Their median is not moved by those that an interrupt or a neighbour spoils. */
double median_of(double* samples, int count);

/* Calls the function a number of times. */
double median_seconds(void (*function)(void));

void report(const char* name, double figure);

#endif
