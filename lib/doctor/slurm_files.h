/* The little that the doctor reads of slurm.conf and plugstack.conf. It cannot ask scontrol, as a
 * restart goes by the files, and slurmctld may be down. It must see just what Slurm will see, so it
 * does not share the reader of rankfit.conf, which mends look-alikes and refuses Include. */
#pragma once

#include <limits.h>

#include "lib/base/files.h"

struct rf_slurm_conf {
    struct rf_strings keys; /* in the order of the text, with its included files */
    struct rf_strings values;
};

/* Start from all zeros, and clear it after a failure too. */
bool rf_slurm_conf_read(struct rf_slurm_conf *conf, const char *path, struct rf_message *error);
/* From what `scontrol show config` prints. */
void rf_slurm_conf_take_running(struct rf_slurm_conf *conf, const char *text);
/* The last one given; NULL if there is none, or it is empty. */
const char *rf_slurm_conf_value(const struct rf_slurm_conf *conf, const char *key);
void rf_slurm_conf_clear(struct rf_slurm_conf *conf);

/* The lines of plugstack.conf and its included files that name spank_rankfit.so. */
struct rf_plugstack {
    unsigned count;
    /* Of the first, which is the one that Slurm keeps: */
    char file[PATH_MAX];
    unsigned line;
    bool required;
    char plugin[PATH_MAX]; /* as written */

    struct rf_strings later; /* the other plugins after that line, as written */
    enum {
        RF_NO_PYXIS,
        RF_PYXIS_BEFORE,
        RF_PYXIS_AFTER
    } pyxis;
};

/* A missing file is an empty one, as it is to Slurm. Clear `later`, after a failure too. */
bool rf_plugstack_read(struct rf_plugstack *stack, const char *path, struct rf_message *error);
