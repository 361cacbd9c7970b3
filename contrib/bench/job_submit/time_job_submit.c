/* usage: time_job_submit PLUGIN [SPANK_VARIABLE=VALUE | --constraint=... | --exclude=... | --gpus=N
 *                                | --exclusive]...
 * Prints the microseconds of one job_submit() call on such an sbatch job, and the CPUs that the job
 * then has. The plugin is the built one, the allocator Slurm's own, and the cluster that of
 * SLURM_CONF. */
#include <dlfcn.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "plugin/slurm_release.h"

enum {
    JOBS = 200,
    ROUNDS = 101,
    ENVIRONMENT_SIZE = 100,
};

typedef int submit_function(job_desc_msg_t *job, uint32_t user, char **message);

static char **make_list(size_t count)
{
    void *list = NULL;

    return slurm_xrecalloc(&list, count + 1, sizeof(char *), true, false, __FILE__, __LINE__,
                           __func__);
}

static void make_job(job_desc_msg_t *job, char **variables, uint32_t count)
{
    slurm_init_job_desc_msg(job);
    job->het_job_offset = NO_VAL; /* as slurmctld sets it */
    job->script = slurm_xstrdup("#!/bin/bash\nsrun python train.py\n");
    job->environment = make_list(ENVIRONMENT_SIZE);
    for (; job->env_size < ENVIRONMENT_SIZE; job->env_size++)
        job->environment[job->env_size] =
            slurm_xstrdup_printf("VARIABLE_%u=some/value/of/a/usual/length", job->env_size);
    job->spank_job_env = make_list(count);
    for (uint32_t i = 0; i < count; i++) {
        const char *word = variables[i], *value = strchr(word, '=');

        if (strstr(word, "--constraint=") == word)
            job->features = slurm_xstrdup(value + 1);
        else if (strstr(word, "--exclude=") == word)
            job->exc_nodes = slurm_xstrdup(value + 1);
        else if (strstr(word, "--gpus=") == word)
            job->tres_per_job = slurm_xstrdup_printf(RF_GPU_RESOURCE ":%s", value + 1);
        else if (strcmp(word, "--exclusive") == 0)
            job->shared = JOB_SHARED_NONE;
        else
            job->spank_job_env[job->spank_job_env_size++] = slurm_xstrdup(word);
    }
}

static void free_list(char **list, uint32_t count)
{
    for (uint32_t i = 0; i < count; i++)
        slurm_xfree((void **)&list[i]);
    slurm_xfree((void **)&list);
}

static void clear_job(job_desc_msg_t *job)
{
    free_list(job->environment, job->env_size);
    free_list(job->spank_job_env, job->spank_job_env_size);
    slurm_xfree((void **)&job->script);
    slurm_xfree((void **)&job->partition);
    slurm_xfree((void **)&job->admin_comment);
    slurm_xfree((void **)&job->tres_per_node);
    slurm_xfree((void **)&job->tres_per_job);
    slurm_xfree((void **)&job->cpus_per_tres);
    slurm_xfree((void **)&job->features);
    slurm_xfree((void **)&job->exc_nodes);
}

static double microseconds(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e6 + (double)now.tv_nsec / 1e3;
}

static double time_round(submit_function *submit, char **variables, uint32_t count, uint32_t *cpus)
{
    static job_desc_msg_t jobs[JOBS];
    char *messages[JOBS] = {0};
    double start, elapsed;
    int refused = 0;

    for (int i = 0; i < JOBS; i++)
        make_job(&jobs[i], variables, count);
    start = microseconds();
    for (int i = 0; i < JOBS; i++)
        refused |= submit(&jobs[i], 1000, &messages[i]);
    elapsed = microseconds() - start;
    if (refused) {
        fprintf(stderr, "the job was refused: %s\n", messages[0]);
        exit(1);
    }
    *cpus = messages[0] ? (uint32_t)strtoul(messages[0] + strlen("rankfit: "), NULL, 10) : 0;
    for (int i = 0; i < JOBS; i++) {
        clear_job(&jobs[i]);
        slurm_xfree((void **)&messages[i]);
    }
    return elapsed / JOBS;
}

/* The plugin asks for a retry until its thread has read the cluster. */
static void wait_for_cluster(submit_function *submit, char **variables, uint32_t count)
{
    for (int status = EAGAIN; status == EAGAIN; usleep(100000)) {
        job_desc_msg_t job;

        make_job(&job, variables, count);
        status = submit(&job, 1000, NULL);
        clear_job(&job);
    }
}

static int compare(const void *left, const void *right)
{
    double a = *(const double *)left, b = *(const double *)right;

    return (a > b) - (a < b);
}

int main(int argc, char **argv)
{
    void *plugin = argc > 1 ? dlopen(argv[1], RTLD_NOW) : NULL;
    void *init_symbol, *submit_symbol;
    submit_function *submit;
    double rounds[ROUNDS];
    int (*init)(void);
    uint32_t cpus = 0;

    if (!plugin) {
        fprintf(stderr, "usage: time_job_submit PLUGIN [NAME=VALUE...]\n%s\n",
                argc > 1 ? dlerror() : "");
        return 2;
    }
    init_symbol = dlsym(plugin, "init");
    submit_symbol = dlsym(plugin, "job_submit");
    memcpy(&init, &init_symbol, sizeof(init));
    memcpy(&submit, &submit_symbol, sizeof(submit));
    slurm_init(NULL);
    init();
    wait_for_cluster(submit, argv + 2, (uint32_t)argc - 2);
    for (int i = 0; i < ROUNDS; i++)
        rounds[i] = time_round(submit, argv + 2, (uint32_t)argc - 2, &cpus);
    qsort(rounds, ROUNDS, sizeof(*rounds), compare);
    printf("%.4f %u\n", rounds[ROUNDS / 2], cpus);
    return 0;
}
