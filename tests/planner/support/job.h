/* Plans a job from the text of a rankfit.conf and the flags that a user would type. */
#ifndef RANKFIT_TESTS_PLANNER_SUPPORT_JOB_H
#define RANKFIT_TESTS_PLANNER_SUPPORT_JOB_H

#include "planner/request/slurm_flags.h"
#include "planner/sizing/plan_job.h"
#include "tests/planner/support/promises.h"
#include "tests/planner/support/suite.h"

/* Keys written after these apply to the partition, and override the earlier ones. */
#define TWO_NODES "PartitionName=gpu Nodes=2 CpusPerNode=32 GpusPerNode=4 "
#define MANY_NODES "PartitionName=gpu Nodes=64 CpusPerNode=32 GpusPerNode=4 "

#define W(sizes, workers) "--dp-world-sizes=" sizes " --dp-workers=" #workers " "
#define WORLDS "--dp-world-sizes="

struct job {
    char texts[RF_JOB_FLAG_COUNT][2048];
    struct rf_request request;
    struct rf_job_flags job_flags;
    struct rf_proposal proposal;
    struct rf_message error;
};

/* Fails the test if the text is broken. */
struct rf_site *site_of(const char *conf);

/* Flags are long ones, as --name=value; a later one wins. */
void job_read(struct job *job, const char *flags);
bool job_try(struct job *job, const char *conf, const char *flags);
bool job_try_on(struct job *job, const struct rf_cluster *cluster, const char *conf,
                const char *flags);
/* Fails the test on a refusal. */
const struct rf_plan *job_plan(struct job *job, const char *conf, const char *flags);
/* Some note holds `part`; with NULL, there is no note. */
void expect_note(const struct job *job, const char *part);

#endif
