/* Laying a run out on this machine, outside Slurm or within one task of a job.
 *
 * Each world gets its own of the visible GPUs, and each rank its share of this process's CPUs. The
 * ranks are started directly, or through mpiexec if they use MPI. */
#pragma once

#include "lib/launch/run.h"
#include "lib/node/binding.h"

struct rf_machine {
    hwloc_topology_t topology; /* NULL if hwloc cannot read it */
    hwloc_bitmap_t cpus;       /* that this process may use */
    uint32_t cpu_count;
    uint32_t gpu_count;
};

/* Afterwards one of the environment's variables lists the GPUs, if there are any. */
bool rf_machine_find_gpus(struct rf_strings *environment, uint32_t *count,
                          struct rf_message *error);
void rf_machine_find_cpus(struct rf_machine *machine);
void rf_machine_clear(struct rf_machine *machine);

/* Creates the run's worlds. */
bool rf_local_prepare(struct rf_run *run, struct rf_message *error);
