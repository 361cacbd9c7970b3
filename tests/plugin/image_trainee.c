/* A training for an image that has no Python: one epoch of 4 samples, which takes a quarter of a
 * CPU-second. It prints its rank and its CPUs. */
#include <rankfit_progress.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

int main(void)
{
    const char *rank = getenv("RANK");
    cpu_set_t cpus;

    rankfit_progress_wait(0);
    rankfit_progress_batch(4);
    while (clock() < CLOCKS_PER_SEC / 4)
        continue;
    rankfit_progress_end_epoch();
    if (sched_getaffinity(0, sizeof(cpus), &cpus) != 0)
        return EXIT_FAILURE;
    printf("> %s", rank ? rank : "none");
    for (int cpu = 0; cpu < CPU_SETSIZE; cpu++)
        if (CPU_ISSET(cpu, &cpus))
            printf(" %d", cpu);
    return puts("") < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}
