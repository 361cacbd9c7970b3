/* Starting a world's ranks in a container of pyxis's.
 *
 * Slurm starts a task inside the container, whose image has neither rankfit nor its libraries, and
 * may have another C library. So the programs, their libraries and their dynamic loader are mounted
 * in a folder of their own, and that loader starts them. The rank's command uses the image's. */
#pragma once

#include "lib/launch/run.h"

/* An option of pyxis's that is not given is NULL. */
struct rf_pyxis {
    const char *image;
    const char *mounts;
    const char *workdir; /* Without it, the current folder is mounted and used. */
};

/* Fills in what srun would inherit from salloc or from the environment. */
void rf_pyxis_inherit(struct rf_pyxis *pyxis);
/* False if this Slurm has no pyxis. */
bool rf_pyxis_is_there(struct rf_message *error);
bool rf_pyxis_can_mount(const char *path, struct rf_message *error);
/* Moves the worlds of a run, which srun starts, into the container. The recording's folder is
 * mounted, and so is `folder` unless it is NULL. */
bool rf_pyxis_contain(const struct rf_pyxis *pyxis, const char *folder, struct rf_run *run,
                      struct rf_message *error);

/* For start-rank: whether it runs in such a container, and how it starts the monitor there. */
bool rf_pyxis_is_around(void);
extern char *const rf_pyxis_monitor_command[];
