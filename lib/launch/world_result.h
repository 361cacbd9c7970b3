/* How a world ended, as a value, and the sentence that says so to a person. Programs decide by the
 * value, and never by the sentence. */
#pragma once

#include "lib/base/text.h"

/* The first failure is the one that counts, as the other ranks usually die of it. */
struct rf_world_result {
    bool failed;
    bool is_step; /* srun started it. */
    bool has_rank;
    uint32_t rank;
    char ranks[64]; /* If srun lists several ranks that ended alike, this has them, as in 0-3. */
    int status;     /* It is the rank's wait status, unless `starter` is set. */
    const char *starter; /* It is "srun" or "mpiexec", if `status` is that program's. */
    /* The rank was killed while the kernel of its node killed for memory, or Slurm has said so. */
    bool out_of_memory;
    bool slurm_saw_memory_kill;
    bool forwarder_killed; /* What died was rankfit's own process, outside Slurm. */
    char lost_nodes[64];
    struct rf_message start_error; /* It says why the world, or a rank's command, did not start. */
};

/* Gives a clause such as "rank 1 exited with status 7". */
struct rf_message rf_world_result_describe(const struct rf_world_result *result);
