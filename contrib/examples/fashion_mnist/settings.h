/* The trainer's flags, and what rankfit tells it through the environment. */
#ifndef SETTINGS_H
#define SETTINGS_H

#include <stdbool.h>

struct settings {
    const char *data;
    double learning_rate;
    int epochs;
    int steps; /* 0: whole epochs */
    int seed;
    int workers;
    int global_batch;
    int micro_batch;
    int accumulation_steps;
};

/* Both say what is wrong. The first exits after --help. */
bool settings_read(struct settings *settings, int argc, char **argv);
bool settings_fit_batch(struct settings *settings, int world_size);

#endif
