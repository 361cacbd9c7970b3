/* train_a_week EPOCH_STEPS: records a week of training in RANKFIT_RECORDS, in about a second.
 *
 * It puts a clock of its own in the C library's place, so the records are the real writer's. A step
 * waits 0.1 s for data and computes for 0.4 s, and every thousandth waits 20 s more, which gives the
 * most lines. It begins at the Unix time 1,700,000,000, and trains from 10 s after that. */
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include <rankfit.h>

#define START INT64_C(1700000000)
#define WEEK (INT64_C(7) * 86400 * 1000)

static int64_t milliseconds;

/* With a boot at the start, the process's own start is taken to be its first call. */
__attribute__((visibility("default"))) int clock_gettime(clockid_t clock, struct timespec *time)
{
    time->tv_sec = milliseconds / 1000 + (clock == CLOCK_REALTIME ? START : 0);
    time->tv_nsec = milliseconds % 1000 * 1000000;
    return 0;
}

int main(int argc, char **argv)
{
    long epoch_steps = argc == 2 ? strtol(argv[1], NULL, 10) : 0;

    if (epoch_steps < 1) {
        fputs("usage: train_a_week EPOCH_STEPS\n", stderr);
        return EXIT_FAILURE;
    }
    for (long step = 0; milliseconds < WEEK; step++) {
        rankfit_progress_wait((uint64_t)(step / epoch_steps));
        milliseconds += step == 0 ? 10000 : step % 1000 ? 100 : 20100;
        rankfit_progress_batch(32);
        milliseconds += 400;
        rankfit_progress_add_collective(0.05);
    }
    rankfit_progress_end_epoch();
    return EXIT_SUCCESS;
}
