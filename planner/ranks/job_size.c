#include "planner/ranks/job_size.h"

#include <stdlib.h>

#include "lib/base/arithmetic.h"
#include "planner/ranks/variables.h"
#include "planner/request/gpus.h"
#include "planner/request/nodelist.h"

enum {
    MOST_NODES = 1 << 20
};

static uint32_t count_in(char *const *environment, const char *name)
{
    struct rf_gpus amount;

    /* SLURM_GPUS may name a type. */
    return rf_gpus_parse(rf_environment_value(environment, name), RF_GPUS_ALONE, &amount)
               ? amount.count
               : 0;
}

uint32_t *rf_job_cpus_per_node(char *const *environment, uint32_t *nodes)
{
    uint32_t *cpus;

    *nodes = rf_min(count_in(environment, "SLURM_JOB_NUM_NODES"), MOST_NODES);
    cpus = *nodes ? calloc(*nodes, sizeof(*cpus)) : NULL;
    if (cpus && rf_counts_per_node(rf_environment_value(environment, "SLURM_JOB_CPUS_PER_NODE"),
                                   cpus, *nodes))
        return cpus;
    free(cpus);
    return NULL;
}

bool rf_job_size_in(char *const *environment, struct rf_job_size *has)
{
    uint32_t nodes, *cpus = rf_job_cpus_per_node(environment, &nodes);
    uint64_t in_all = count_in(environment, "SLURM_GPUS");
    uint64_t here = count_in(environment, "SLURM_GPUS_ON_NODE");
    bool known = cpus != NULL;

    if (!in_all)
        in_all = (uint64_t)count_in(environment, "SLURM_GPUS_PER_TASK") *
                 count_in(environment, "SLURM_NTASKS");
    *has = (struct rf_job_size){.gpus = rf_saturate(nodes > 1 && in_all ? in_all : here * nodes)};
    for (uint32_t i = 0; known && i < nodes; i++)
        has->cpus = rf_saturate((uint64_t)has->cpus + cpus[i]);
    free(cpus);
    return known;
}
