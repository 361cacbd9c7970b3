/* This module finds out how the process was started. It reads the rank and the world's size from
 * the variables of torchrun, mpiexec or srun, and merges RANKFIT_ variables with the caller's
 * options. */
#ifndef RANKFIT_LAUNCH_H
#define RANKFIT_LAUNCH_H

#include "clock.h"
#include "failure.h"

enum {
    NO_RANK = -1,
    NO_DEVICE = -1,
    MAX_WORLD_SIZE = 1 << 16
};

struct launch {
    const char *backend;
    int rank;
    int size;
    int local_rank;          /* NO_RANK if the launcher does not say */
    int local_size;          /* 0 if the launcher does not say */
    const char *size_source; /* the variable that gave the size, for messages */
    const char *master_addr; /* NULL if unset */
    int master_port;         /* 0 if unset */
    int device;              /* the caller's choice, or NO_DEVICE */
    nanoseconds timeout;
    bool check_calls;
    bool shortcuts; /* groups of one stay out of the backend */
};

/* `given` has the options of rankfit_init(), and may be NULL. */
rankfit_status launch_read(const struct rankfit_options *given, struct launch *launch,
                           struct failure *failure);

/* Gives the rank and the world's size alone, or 0 and 1 if the variables make no sense. */
void launch_rank_and_size(int *rank, int *size);

rankfit_status timeout_from_seconds(double seconds, nanoseconds *timeout, struct failure *failure);

/* Leaves *value alone if the variable is unset or empty. */
rankfit_status read_number_variable(const char *name, int least, int most, int *value,
                                    struct failure *failure);

#endif
