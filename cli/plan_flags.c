#include "cli/plan_flags.h"

static struct rf_flag_entry flags[RF_PLAN_JOB_FLAGS + RF_JOB_FLAG_COUNT] = {
    [RF_PLAN_CONFIG] = {"config", 0, "FILE",
                        "another rankfit.conf; if it describes nodes, plan for those"},
    [RF_PLAN_JSON] = {"json", 0, NULL, "print the plan as JSON"},
};

static const struct rf_syntax syntax = {
    .usage =
        "rankfit plan [options]\n\n"
        "Shows the arithmetic of a request, and the plain sbatch flags that give the same job.",
    .takes_request = true,
    .flags = flags,
    .flag_count = RF_PLAN_JOB_FLAGS + RF_JOB_FLAG_COUNT,
};

const struct rf_syntax *rf_plan_syntax(void)
{
    for (int i = 0; i < RF_JOB_FLAG_COUNT; i++) {
        const struct rf_slurm_flag *flag = &rf_slurm_flags[i];

        flags[RF_PLAN_JOB_FLAGS + i] =
            (struct rf_flag_entry){flag->name, flag->letter, flag->argument,
                                   i == 0 ? "as for sbatch, like all that follow" : ""};
    }
    return &syntax;
}
