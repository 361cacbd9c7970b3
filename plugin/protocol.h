/* What the two plugins tell each other, besides the options and admin_comment.
 *
 * SPANK sends job_submit "control values", which are variables of the job control environment.
 * RF_PROTOCOL_VARIABLE is always among them, as the two may be of different releases.
 *
 * srun and salloc shape their own step and shell, so they need the plan before they submit. They
 * first send the job as a question. job_submit refuses that, and its message is what the user
 * should see, followed by a line with a struct rf_answer and the plan. They then start again with
 * the plan's flags, and send the answer along with the real job. */
#pragma once

#include "planner/request/replies.h"

/* These three say something by being there. */
#define RF_CONTROL_QUESTION "RANKFIT_QUESTION"
/* The user gave --ntasks. Slurm's commands also derive a count, and send both kinds alike. */
#define RF_CONTROL_TASKS_TYPED "RANKFIT_TASKS_TYPED"
/* The user gave --test-only, which Slurm does not tell job_submit. */
#define RF_CONTROL_TEST_ONLY "RANKFIT_TEST_ONLY"

/* These hold the answer, and the command's replies for --dp-search and --dp-workers=auto. */
#define RF_CONTROL_ANSWER "RANKFIT_ANSWER"
#define RF_CONTROL_SEARCH "RANKFIT_SEARCH"
#define RF_CONTROL_LEARNED "RANKFIT_LEARNED"

/* With this and the plan's flags, job_submit makes the same plan again. */
struct rf_answer {
    char partitions[RF_MAX_LISTED_PARTITIONS * RF_NAME_SIZE]; /* empty if there is no plan */
    char gpus_per_node[RF_NAME_SIZE + 16];                    /* [TYPE:]N, which counts as --gres */
    /* The user's own, for a job that keeps its tasks, as its flags then hold the plan's. */
    uint32_t cpus_per_task;
    uint32_t cpus_per_gpu;
    uint32_t origin;       /* of the workers, as the flags then hold the plan's count in any case */
    uint32_t should_retry; /* there is no plan yet, but the same question will soon get one */
};

#define RF_ANSWER_PREFIX "rankfit-answer:"
extern const struct rf_format rf_answer_format;

/* srun and job_submit send these to the task hook, which removes them. Under --export=NONE only
 * names that begin with SLURM_ get through. */
#define RF_PLAN_VARIABLE "SLURM_RANKFIT_PLAN"
#define RF_LAUNCH_VARIABLE "SLURM_RANKFIT_LAUNCH"
#define RF_START_VARIABLE "SLURM_RANKFIT_START" /* the job's, in Unix time */
/* This stands in place of a launch. If srun gave up on a step that it has made, the step would hold
 * its resources for as long as the job runs; so its tasks start, and fail. */
#define RF_LAUNCH_REFUSED "refused"

#define RF_CONTROLLER_MISMATCH                                                                  \
    "the rankfit plugins of this machine and of the controller are of different releases; ask " \
    "your admin to install the same on both"
