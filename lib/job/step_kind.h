/* Whether the tasks of a step are the job's world. The step that Slurm has made decides that, and
 * srun's flags only settle what it leaves open. Under the SPANK plugin srun asks; in a job of
 * `rankfit sbatch` each task does. */
#pragma once

#include "lib/job/command_line.h"
#include "planner/ranks/launch.h"
#include "planner/sizing/plan.h"

/* What srun's flags say. The members are numbers for the sake of codec.h. */
struct rf_step_wishes {
    uint32_t makes_job;
    uint32_t user_binds;
    uint32_t tasks_typed;
    uint32_t is_per_node; /* --ntasks-per-node=1 */
    uint32_t is_helper;   /* whatever the job has become */
};

struct rf_step_wishes rf_step_wishes_of(const struct rf_command_line *line, bool in_job);

/* On a step, --dp- options can change what the ranks are told, but not the job's size. `plan` is
 * NULL in a job without one. `message` gets the refusal, or else a note or nothing. */
bool rf_step_take_options(struct rf_plan *plan, const char *const options[RF_OPTION_COUNT],
                          struct rf_message *message);

/* A job as it is now, after scontrol update or the site's own rules. */
struct rf_job_now {
    uint32_t id;
    uint32_t nodes;
    uint32_t gpus_per_node; /* RF_UNSET if it is not known */
    uint32_t cpus_per_task; /* 0 if it is not known */
};

/* Gives the plan the job's CPUs. Returns why the job no longer holds its world, or nothing. */
struct rf_message rf_plan_follow_job(struct rf_plan *plan, struct rf_job_now job);

struct rf_made_step {
    uint32_t nodes;
    uint32_t tasks;
    char *const *command;
};

enum rf_step_kind {
    RF_STEP_PLAIN,
    RF_STEP_WORLD,
    RF_STEP_REFUSED
};

/* `change` is the result of rf_plan_follow_job. `message` is as above. */
enum rf_step_kind rf_step_judge(const struct rf_plan *plan, const char *change,
                                const struct rf_step_wishes *wishes, struct rf_made_step step,
                                struct rf_message *message);

/* The plan's one world. The caller adds where it meets, and whether its tasks are launchers. */
struct rf_launch rf_step_launch(const struct rf_plan *plan, const struct rf_step_wishes *wishes);
