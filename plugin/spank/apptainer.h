/* Tasks that call Apptainer. They are bound and measured from outside like any other, but the
 * container may lack their records' folder, the probe and, under --cleanenv, their variables.
 * Apptainer takes these from variables of its own, which only such a task gets. */
#pragma once

#include <slurm/spank.h>

/* It runs in the task, as the user, once that has rankfit's variables. */
void rf_apptainer_prepare(spank_t spank);
