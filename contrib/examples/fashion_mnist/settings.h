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
    int stop_at;    /* 0: the last step */
    int stop_epoch; /* 0: the last epoch */
    bool augment;
    bool in_search;
    const char *resume; /* these three are folders, or NULL */
    const char *save;
    const char *trace;
};

/* Says what is wrong. It exits after --help. */
bool settings_read(struct settings *settings, int argc, char **argv);

#endif
