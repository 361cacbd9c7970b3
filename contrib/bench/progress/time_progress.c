/* Prints what a progress call costs while it records, as {"call_ns": X}. */
#include <glob.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include <rankfit.h>

/* Long enough to include a write in mid-epoch. */
#define SECONDS_TIMED 2.5

enum {
    STEPS_PER_CLOCK_READING = 10000
};

static double now(void)
{
    struct timespec time;

    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

/* Removes the folder's file, and gives the steps that it held. */
static long take_recorded_steps(const char *folder)
{
    static const char KEY[] = "\"steps\":";
    char pattern[PATH_MAX], line[512];
    glob_t found;
    FILE *file;
    long steps = 0;

    snprintf(pattern, sizeof(pattern), "%s/progress-*.jsonl", folder);
    if (glob(pattern, 0, NULL, &found) != 0)
        return 0;
    file = fopen(found.gl_pathv[0], "r");
    while (file && fgets(line, sizeof(line), file)) {
        const char *key = strstr(line, KEY);

        steps += key ? strtol(key + strlen(KEY), NULL, 10) : 0;
    }
    if (file)
        fclose(file);
    unlink(found.gl_pathv[0]);
    globfree(&found);
    return steps;
}

int main(void)
{
    char folder[] = "/tmp/rankfit-progress-XXXXXX";
    long steps = 0, recorded;
    double start, seconds;

    if (!mkdtemp(folder) || setenv("RANKFIT_RECORDS", folder, 1) != 0) {
        perror("time_progress: cannot make a folder in /tmp");
        return EXIT_FAILURE;
    }
    for (start = now(); now() - start < SECONDS_TIMED; steps += STEPS_PER_CLOCK_READING) {
        for (int i = 0; i < STEPS_PER_CLOCK_READING; i++) {
            rankfit_progress_wait(0);
            rankfit_progress_batch(32);
        }
    }
    rankfit_progress_end_epoch();
    seconds = now() - start;
    recorded = take_recorded_steps(folder);
    rmdir(folder);
    if (recorded != steps) {
        fprintf(stderr, "time_progress: %ld of %ld steps were recorded\n", recorded, steps);
        return EXIT_FAILURE;
    }
    printf("{\"call_ns\": %.1f}\n", seconds * 1e9 / (2.0 * (double)steps));
    return EXIT_SUCCESS;
}
