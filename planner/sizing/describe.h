/* This puts a plan into words and into plain sbatch flags. job_submit and the rankfit command both
 * use it, so a user reads the same from each. */
#pragma once

#include "planner/sizing/plan.h"

/* One line: 50 CPUs = 48 loader (4+4 ranks x 6 workers) + 2 overhead, on 2 nodes x 4 GPUs */
void rf_describe_arithmetic(const struct rf_plan *plan, struct rf_text *text);
/* 2 nodes x 4 GPUs; or, where Slurm spreads them, 2 nodes with 6 GPUs */
void rf_describe_nodes(const struct rf_plan *plan, struct rf_text *text);
/* The factors of the loader term: 4+4 ranks x 6 workers */
void rf_describe_loader(const struct rf_plan *plan, struct rf_text *text);
/* The plain sbatch flags that give the same job. */
void rf_describe_flags(const struct rf_proposal *proposal, const struct rf_job_flags *job_flags,
                       struct rf_text *text);
/* The lines that a submitter sees: the arithmetic, the notes and, for advice, the flags. */
void rf_describe_proposal(const struct rf_proposal *proposal, const struct rf_job_flags *job_flags,
                          struct rf_text *text);

/* Where the workers come from if no report has given them. */
enum rf_workers_source {
    RF_WORKERS_PLANNED, /* by the search file, or the job's plan */
    RF_WORKERS_OF_SITE,
    RF_WORKERS_EVEN_SHARE
};

/* Says which count --dp-workers=auto has taken, and why. */
void rf_describe_auto_workers(const struct rf_request *request, enum rf_workers_source source,
                              struct rf_message *note);
/* A GPU count as Slurm's flags take it: 4, or a100:4. */
void rf_describe_gpus(const struct rf_proposal *proposal, struct rf_text *text);
