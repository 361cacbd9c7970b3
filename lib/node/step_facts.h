/* What Slurm tells a task of its step's CPUs on the node. The plugin gathers this without hwloc,
 * and the binding reads it. Each member may be NULL. */
#pragma once

struct rf_step_facts {
    const char *task_masks; /* SLURM_CPU_BIND_LIST */
    const char *cores;      /* S_STEP_ALLOC_CORES, if the step may use all their threads */
    const char *cpu_count;  /* SLURM_CPUS_ON_NODE */
};
