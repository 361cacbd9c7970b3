/* A loader's worker inherits a scaling on a GPU, in a process that has joined no world. */
#include <sys/wait.h>
#include <unistd.h>

#include "../support/rank.h"

static void work(rankfit_float8_scaling *scaling)
{
    float value = 2, amax;

    FAILS(rankfit_float8_sync_alone(&scaling, 1, NULL), RANKFIT_ERROR_SETUP, "forked child");
    rankfit_float8_scaling_destroy(scaling);
    OK(rankfit_float8_amax(RANKFIT_HOST, &value, 1, RANKFIT_FLOAT32, &amax, NULL));
    _exit(amax != value);
}

int main(void)
{
    struct rankfit_float8_stats stats = {.size = sizeof(stats)};
    rankfit_float8_scaling *scaling;
    int status = -1;
    pid_t child;

    OK(rankfit_float8_dynamic_create(RANKFIT_FLOAT8_E4M3, 0, &scaling));
    child = fork();
    if (child == 0)
        work(scaling);
    EQUAL(waitpid(child, &status, 0), child);
    EQUAL(status, 0);
    OK(rankfit_float8_sync_alone(&scaling, 1, NULL));
    OK(rankfit_float8_scaling_stats(scaling, &stats, NULL));
    rankfit_float8_scaling_destroy(scaling);
    return 0;
}
