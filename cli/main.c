/* The `rankfit` command. It finds the subcommand in one table, which also gives the usage, and
 * turns a failure to write the output into an error. A new subcommand is a row here and a file. */
#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "cli/commands.h"
#include "cli/say.h"
#include "lib/base/arithmetic.h"
#include "lib/sbatch/shims.h"
#include "lib/sbatch/step_context.h"

static const struct {
    const char *name;
    int (*run)(int argc, char **argv);
    const char *summary;
} commands[] = {
    {"sbatch", rf_sbatch_command,
     "submit a job with --dp- options, on a cluster without the plugins"},
    {"plan", rf_plan_command, "show how a request would be sized; needs no cluster"},
    {"run", rf_run_command, "start a request's worlds, in a Slurm job or on this machine"},
    {"measure", rf_measure_command, "run any command, and say where its GPU time went"},
    {"search", rf_search_command, "find the best candidate, giving survivors the freed GPUs"},
    {"status", rf_status_command, "show a search's folder"},
    {"report", rf_report_command, "show where a job's GPU time went, and what to submit next"},
    {"prune", rf_prune_command, "remove old records, and keep each job's summary"},
    {"config", rf_config_command, "write or check rankfit.conf"},
    {"doctor", rf_doctor_command, "check the installation, and say how to mend it"},
    {"start-rank", rf_start_rank_command, NULL},
    {"start-script", rf_start_script_command, NULL},
    {"start-task", rf_start_task_command, NULL},
    {"plan-advice", rf_plan_advice_command, NULL},
    {"search-numbers", rf_search_numbers_command, NULL},
    {"learn-workers", rf_learn_workers_command, NULL},
    {"close-report", rf_close_report_command, NULL},
    {"tell-notices", rf_tell_notices_command, NULL},
    {"search-job", rf_search_job_command, NULL},
};

static void print_usage(FILE *stream)
{
    fputs("usage: rankfit COMMAND [options]\n\n"
          "Sizes and starts data-parallel training on Slurm.\n\n",
          stream);
    for (size_t i = 0; i < RF_COUNT_OF(commands); i++)
        if (commands[i].summary)
            fprintf(stream, "  %-8s %s\n", commands[i].name, commands[i].summary);
    fputs("\nEach command takes --help. Exit status: 0 done, 1 the work failed, 2 bad input.\n",
          stream);
}

static int dispatch(int argc, char **argv)
{
    struct rf_nearest nearest = {.typed = rf_span_of(argv[0])};

    if (strcmp(argv[0], "--help") == 0 || strcmp(argv[0], "-h") == 0 ||
        strcmp(argv[0], "help") == 0) {
        print_usage(stdout);
        return RF_EXIT_DONE;
    }
    if (strcmp(argv[0], "--version") == 0 || strcmp(argv[0], "-V") == 0) {
        puts("rankfit " RF_VERSION);
        return RF_EXIT_DONE;
    }
    for (size_t i = 0; i < RF_COUNT_OF(commands); i++) {
        if (strcmp(argv[0], commands[i].name) == 0)
            return commands[i].run(argc, argv);
        if (commands[i].summary)
            rf_nearest_offer(&nearest, commands[i].name);
    }
    if (nearest.word)
        return RF_QUIT(RF_EXIT_BAD_INPUT, "no command '%.60s'; did you mean %s?", argv[0],
                       nearest.word);
    return RF_QUIT(RF_EXIT_BAD_INPUT, "no command '%.60s'; see rankfit --help", argv[0]);
}

int main(int argc, char **argv)
{
    int status;

    if (argc > 0 && rf_is_shim(basename(argv[0])))
        return rf_shim_command(argc, argv);
    if (argc == 1 && rf_is_task_prolog())
        return rf_task_prolog_command();
    if (argc < 2) {
        print_usage(stderr);
        return RF_EXIT_BAD_INPUT;
    }
    status = dispatch(argc - 1, argv + 1);
    if (fflush(stdout) != 0 || ferror(stdout))
        return RF_QUIT(RF_EXIT_FAILED, "cannot write the output: %s", strerror(errno));
    return status;
}
