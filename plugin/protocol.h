/* What the two plugins tell each other, besides the options and admin_comment. */
#pragma once

/* srun and salloc shape their own step and shell, so they ask for the plan before they submit.
 * With this in the job control environment, job_submit refuses the job, and its message is what
 * the user should see, followed by
 *
 *     rankfit-answer: PARTITIONS CONTROL PLAN
 *
 * or by the bare prefix if the job will not be resized. */
#define RF_CONTROL_QUESTION "RANKFIT_QUESTION"
#define RF_ANSWER_PREFIX "rankfit-answer:"

/* They then submit with the plan's flags, and with CONTROL in this. It is [TYPE:]GPUS_PER_NODE,
 * counts as --gres would, and says that the user has seen the message. */
#define RF_CONTROL_GPUS "RANKFIT_GPUS_PER_NODE"

/* In its place where the job keeps its tasks: the user's own CPUs per task and per GPU, as C,G. The
 * flags then hold the plan's, and job_submit makes the same plan again from these. */
#define RF_CONTROL_OWN_CPUS "RANKFIT_OWN_CPUS"

/* The user gave --ntasks. Slurm's commands also derive a count, and send both kinds alike. */
#define RF_CONTROL_TASKS_TYPED "RANKFIT_TASKS_TYPED"

/* The user gave --test-only, which Slurm does not tell job_submit. */
#define RF_CONTROL_TEST_ONLY "RANKFIT_TEST_ONLY"

/* What the submitting process has made of --dp-search's file; see rf_request_set_search. */
#define RF_CONTROL_SEARCH "RANKFIT_SEARCH"

/* What it has found for --dp-workers=auto; see rf_request_set_learned. */
#define RF_CONTROL_LEARNED "RANKFIT_LEARNED"

/* To the task hook, which removes them. Under --export=NONE only SLURM_ names get through. */
#define RF_PLAN_VARIABLE "SLURM_RANKFIT_PLAN"
#define RF_LAUNCH_VARIABLE "SLURM_RANKFIT_LAUNCH"
#define RF_START_VARIABLE "SLURM_RANKFIT_START" /* the job's, in Unix time */
/* In place of a launch. If srun gave up on a step that it has made, the step would hold its
 * resources for as long as the job runs; so its tasks start, and fail. */
#define RF_LAUNCH_REFUSED "refused"

/* The process that asks the question may run out of memory too. These words tell that from a
 * controller that gives no plan. */
#define RF_NO_MEMORY_REFUSAL "rankfit: out of memory on this machine; try again"

#define RF_HETEROGENEOUS_REFUSAL                                                              \
    "heterogeneous jobs cannot take --dp- options; submit the training as a job of its own, " \
    "with --dp-world-sizes=N,M for several"
