/* train_a_week EPOCH_STEPS: has librankfit record a week of training in RANKFIT_RECORDS.
 *
 * After 10 s of start-up, a step waits 0.1 s for data and computes for 0.4 s. Every thousandth
 * waits 20 s more, which gives the most lines. */
#include <stdio.h>
#include <stdlib.h>

#include <rankfit.h>

#include "fast_clock.h"

int main(int argc, char **argv)
{
    long epoch_steps = argc == 2 ? strtol(argv[1], NULL, 10) : 0;

    if (epoch_steps < 1) {
        fputs("usage: train_a_week EPOCH_STEPS\n", stderr);
        return EXIT_FAILURE;
    }
    for (long step = 0; milliseconds_since_boot < WEEK_MILLISECONDS; step++) {
        rankfit_progress_wait((uint64_t)(step / epoch_steps));
        milliseconds_since_boot += step == 0 ? 10000 : step % 1000 ? 100 : 20100;
        rankfit_progress_batch(32);
        milliseconds_since_boot += 400;
        rankfit_progress_add_collective(0.05);
    }
    rankfit_progress_end_epoch();
    return EXIT_SUCCESS;
}
