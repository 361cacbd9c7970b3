/* A forwarder that stays after its try, with a snapshot, and runs the next try of its world.
 *
 * It waits for an order on its standard input, which srun carries to every node. An order has the
 * try's command and its RANKFIT_ variables. The forwarder then executes `rankfit start-rank` again
 * with them, so every try is set up by the same code from the same state. It ends with its input.
 */
#pragma once

#include <sched.h>

#include "lib/launch/snapshot.h"

/* Its presence asks the ranks to stay. From one try to the next, it describes their snapshots. */
#define RF_KEPT_VARIABLE "RANKFIT_WORLD_KEPT"
#define RF_ORDERED_PREFIX "RANKFIT_"

struct rf_kept_rank {
    struct rf_snapshot snapshot;
    char **command; /* of this try */
    /* What start-rank began with, but for the command. */
    struct rf_strings words, environment;
    sigset_t blocked;
    cpu_set_t cpus[8];
};

/* Call it before anything is set up. False if the rank is not to stay. */
bool rf_kept_rank_open(struct rf_kept_rank *kept, char **argv, int first_word);
/* Ends whatever the try has left running. False if there is no snapshot, or that fails. */
bool rf_kept_rank_can_stay(struct rf_kept_rank *kept);
_Noreturn void rf_kept_rank_go_on(struct rf_kept_rank *kept, int events);
