/* What srun asks slurmctld about its job. The plan is read from the job's admin_comment, which
 * users cannot change, and compared with what the job has become since. */
#pragma once

#include "planner/sizing/plan.h"

struct rf_job_info {
    uint32_t id;    /* 0 until one has been looked up */
    uint32_t start; /* Unix time */
    bool has_plan;
    struct rf_plan plan;
    struct rf_message change; /* why the job no longer holds its plan; empty if it does */
    char first_node[RF_HOST_SIZE];
};

/* Asks once per job id. `spare_plan`, which may be NULL, counts if the job has lost its own. */
void rf_job_look_up(struct rf_job_info *job, uint32_t id, const char *spare_plan);
/* Asks for the CPUs and GPUs that the job has been granted. */
bool rf_job_look_up_size(uint32_t id, struct rf_job_size *size);
/* The first node's NodeAddr, as its name need not resolve. */
void rf_job_first_address(const struct rf_job_info *job, char address[RF_HOST_SIZE]);
