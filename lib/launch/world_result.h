/* How a world ended, as a value, and the sentence that says so to a person. Programs decide by the
 * value, and never by the sentence. */
#pragma once

#include "lib/base/text.h"

/* The first failure is the one that counts, as the other ranks usually die of it. */
struct rf_world_result {
    bool failed;
    bool is_step; /* srun started the world. */
    bool has_rank;
    uint32_t rank;
    char ranks[64];      /* Several ranks that ended alike, as srun lists them: 0-3. */
    int status;          /* The rank's wait status, or else the starter's. */
    const char *starter; /* "srun" or "mpiexec", if `status` is that program's. */
    bool out_of_memory;  /* A process of this world was killed for memory. */
    /* The kernel killed for memory while the rank ran, and no cgroup tells whose process. */
    bool node_lacked_memory;
    bool slurm_saw_memory_kill;
    bool forwarder_killed; /* What died was rankfit's own process, outside Slurm. */
    char lost_nodes[64];
    struct rf_message start_error; /* Why the world, or a rank's command, did not start. */
    bool is_machine_at_fault;      /* The start lacked a process, a descriptor or a port. */
    bool lacks_starter;            /* srun, mpiexec or rankfit itself cannot be executed. */
};

/* Gives a clause such as "rank 1 exited with status 7". */
struct rf_message rf_world_result_describe(const struct rf_world_result *result);
