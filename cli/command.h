/* The subcommands, and how they end. Each takes its own name as argv[0]. */
#ifndef RANKFIT_CLI_COMMAND_H
#define RANKFIT_CLI_COMMAND_H

#include "planner/text.h"

enum rf_exit {
    RF_EXIT_DONE = 0,
    RF_EXIT_FAILED = 1,
    RF_EXIT_BAD_INPUT = 2
};

int rf_plan_command(int argc, char **argv);
int rf_config_command(int argc, char **argv);
int rf_doctor_command(int argc, char **argv);
int rf_run_command(int argc, char **argv);
int rf_search_command(int argc, char **argv);
int rf_status_command(int argc, char **argv);
int rf_report_command(int argc, char **argv);
/* Not for users: the SPANK plugin calls the first for --dp-search, and the slurm executor's jobs
 * are the second. */
int rf_search_numbers_command(int argc, char **argv);
int rf_search_job_command(int argc, char **argv);
/* Not for users: the SPANK plugin calls it where the controller does not plan. */
int rf_plan_advice_command(int argc, char **argv);
/* Not for users: it calls these for --dp-workers=auto, and at the end of a job. */
int rf_learn_workers_command(int argc, char **argv);
int rf_close_report_command(int argc, char **argv);
/* Not for users: `rankfit run` has Slurm or MPI start it in each rank's place. */
int rf_start_rank_command(int argc, char **argv);

/* One line on standard error. */
void rf_say(const char *format, ...) RF_PRINTF(1);
/* The same as an error. A macro, so that the analyzers see the status. */
#define RF_QUIT(status, ...) (rf_say("error: " __VA_ARGS__), (status))

/* Zeroed; ends the process if memory is out. */
void *rf_allocate(size_t count, size_t size) __attribute__((returns_nonnull));
/* `items` with one more, zeroed, which `*count` includes afterwards. It ends the process too. */
void *rf_grow(void *items, size_t *count, size_t size) __attribute__((returns_nonnull));
/* A pointer to the new last item. */
#define RF_APPEND(items, count) \
    ((items) = rf_grow(items, &(count), sizeof(*(items))), &(items)[(count)-1])
char *rf_format(const char *format, ...) RF_PRINTF(1) __attribute__((returns_nonnull));

#endif
