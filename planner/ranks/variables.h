/* Changes to an environment, as data. Code that decides on variables only lists its changes here,
 * and they are applied in one step: to this process by rf_process_apply, to a child by
 * rf_variables_result, and to a job or a task by the plugin that holds it. */
#pragma once

#include "lib/base/text.h"

/* Lists what rankfit has exported, with the values. That tells ours from the user's own, so that
 * a job submitted from inside this one can drop ours. It also marks a job that has a plan. */
#define RF_EXPORTED_VARIABLE "RANKFIT_EXPORTED"
/* Tells agent/probe a bound rank's CPUs, those of its step, and its job. */
#define RF_CPUS_VARIABLE "RANKFIT_CPUS"
/* Describes the task to the guard in agent/probe. */
#define RF_GUARD_VARIABLE "RANKFIT_GUARD"
/* Tells agent/probe which workers to give the training's loader. Without it, no loader changes. */
#define RF_LOADER_VARIABLE "RANKFIT_LOADER"
/* In a job of `rankfit sbatch`, srun's task prolog is the rankfit command. */
#define RF_PROLOG_VARIABLE "SLURM_TASK_PROLOG"

/* Start from `inherited` and zeros. */
struct rf_variables {
    char *const *inherited; /* NAME=VALUE, NULL-terminated; not read once changes are applied */
    size_t count;
    struct {
        const char *name;
        const char *value; /* NULL to unset */
    } changes[256];
    size_t stored;
    char store[32768];
    char exported[2048];
};

/* Looks a name up as getenv() does, in any list of NAME=VALUE. The list may be NULL. */
const char *rf_environment_value(char *const *environment, const char *name);
/* The value in `entry`, a NAME=VALUE or NULL, if it has that name; else NULL. */
const char *rf_entry_value(const char *entry, const char *name);
/* The inherited value, or NULL. */
const char *rf_variables_inherited(const struct rf_variables *variables, const char *name);
/* How many GPUs the inherited variables show. */
uint32_t rf_variables_visible_gpus(const struct rf_variables *variables);
/* The changed environment, as one block for the caller to free. NULL if memory is out. */
char **rf_variables_result(const struct rf_variables *variables);

/* A change that does not fit is dropped; none of rankfit's own values comes near that. */
void rf_variables_set(struct rf_variables *variables, const char *name, const char *format, ...)
    RF_PRINTF(3);
void rf_variables_unset(struct rf_variables *variables, const char *name);
/* The same for an environment that is not known yet. */
void rf_variables_drop(struct rf_variables *variables, const char *name);

/* These set a variable too, and rf_variables_seal then lists it in RF_EXPORTED_VARIABLE. */
void rf_variables_export(struct rf_variables *variables, const char *name, const char *value);
void rf_variables_export_count(struct rf_variables *variables, const char *name, uint64_t value);
void rf_variables_seal(struct rf_variables *variables);

/* Unsets the guard, the CPUs, and what rankfit exported unless the user has since changed it. */
void rf_variables_withdraw(struct rf_variables *variables);
bool rf_variables_have_our_prolog(const struct rf_variables *variables);
/* A prolog of the user's stays. */
void rf_variables_withdraw_prolog(struct rf_variables *variables);
