/* What a monitor is told about a task and its job: all that the task's variables do not say. It
 * goes into the records, so that a report can compare what was used with what was planned. */
#pragma once

#include "planner/ranks/launch.h"
#include "planner/ranks/probe_variables.h"
#include "planner/sizing/plan.h"

/* Tells `rankfit start-rank` its world's folder. A rank does not inherit it. */
#define RF_WORLD_RECORDS_VARIABLE "RANKFIT_WORLD_RECORDS"
/* Takes the values of --dp-report, which overrides it. It overrides the site's Report. */
#define RF_REPORT_VARIABLE "RANKFIT_REPORT"
/* A format, which takes the cause. */
#define RF_NO_REPORT_NOTICE \
    "there will be no report: %s; set XDG_STATE_HOME to a folder that you can write"

enum rf_role {
    RF_ROLE_RANK,  /* the task is one rank */
    RF_ROLE_TASK,  /* it may start ranks: a launcher, a shell, any task of a job without a plan */
    RF_ROLE_SCRIPT /* the batch script, which may too. The job ends with it */
};

/* RF_UNSET stands for what is not known. */
struct rf_monitor_settings {
    uint32_t role;       /* enum rf_role */
    uint32_t report;     /* enum rf_report_mode */
    uint32_t has_folder; /* RF_RECORDS_VARIABLE names the task's folder already */
    uint32_t speaks;     /* its monitor tells the job's notices, as none above it does */
    uint32_t is_watched; /* the site has the job measured, and its user has not asked */
    uint32_t rank;       /* or the task's number */
    uint32_t local_rank;
    uint32_t local_count;
    uint32_t loads;
    uint32_t step;

    /* Of the job. */
    uint32_t start;  /* Unix time */
    uint32_t memory; /* MiB on this node */
    uint32_t workers;
    uint32_t rank_cpus;
    uint32_t planned_cpus;
    uint32_t shortfall;
    uint32_t planned_gpus;
    uint32_t planned_ranks; /* of a job whose ranks rankfit lays out */
};

/* What `rankfit close-report` is told. A job that is only watched gets a summary if it has trained.
 */
static inline char *rf_closing_word(uint32_t report, bool is_watched)
{
    return report != RF_REPORT_SUMMARY ? "quiet" : is_watched ? "watched" : "summary";
}

/* A task of which nothing is known but its training. */
struct rf_monitor_settings rf_monitor_settings_of(const struct rf_training *training);
void rf_monitor_settings_set_plan(struct rf_monitor_settings *settings, const struct rf_plan *plan);
void rf_monitor_settings_set_task(struct rf_monitor_settings *settings,
                                  const struct rf_launch *launch, const struct rf_task *task);
