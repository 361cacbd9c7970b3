/* The subcommands. Each takes its own name as argv[0], and returns the exit status. */
#pragma once

int rf_plan_command(int argc, char **argv);
int rf_config_command(int argc, char **argv);
int rf_doctor_command(int argc, char **argv);
int rf_run_command(int argc, char **argv);
int rf_sbatch_command(int argc, char **argv);
int rf_measure_command(int argc, char **argv);
int rf_search_command(int argc, char **argv);
int rf_status_command(int argc, char **argv);
int rf_report_command(int argc, char **argv);
int rf_prune_command(int argc, char **argv);
/* Not for users: the SPANK plugin calls the first for --dp-search, and the slurm executor's jobs
 * are the second. */
int rf_search_numbers_command(int argc, char **argv);
int rf_search_job_command(int argc, char **argv);
/* Not for users: the SPANK plugin calls it where the controller does not plan. */
int rf_plan_advice_command(int argc, char **argv);
/* Not for users: it calls these for --dp-workers=auto, and at the end of a job. */
int rf_learn_workers_command(int argc, char **argv);
int rf_close_report_command(int argc, char **argv);
/* Not for users: a monitor calls it while its job runs. */
int rf_tell_notices_command(int argc, char **argv);
/* Not for users: `rankfit run` has Slurm or MPI start it in each rank's place. */
int rf_start_rank_command(int argc, char **argv);
/* Not for users: a job of `rankfit sbatch` starts its script and its tasks through the first two.
 * The command is the others when Slurm runs it as a task prolog, or it is called as srun or sbatch.
 */
int rf_start_script_command(int argc, char **argv);
int rf_start_task_command(int argc, char **argv);
int rf_task_prolog_command(void);
int rf_shim_command(int argc, char **argv);
int rf_sbatch_shim_command(int argc, char **argv);

/* Prints the few lines that end the output of a job, a run or a search, on standard error. */
void rf_report_summarise(const char *folder);
