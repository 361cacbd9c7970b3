/* Reads how the process was started. */
#ifndef RANKFIT_LAUNCH_H
#define RANKFIT_LAUNCH_H

#include "backend.h"

/* `given` may be NULL. */
rankfit_status launch_read(const struct rankfit_options *given, struct launch *launch);

/* The rank and the world's size alone; 0 and 1 if the variables make no sense. It sets no error. */
void launch_place(int *rank, int *size);

rankfit_status timeout_from_seconds(double seconds, nanoseconds *timeout);

/* Leaves *value alone if the variable is unset or empty. */
rankfit_status read_number_variable(const char *name, int least, int most, int *value);

enum {
    MAX_WORLD_SIZE = 1 << 16
};

#endif
