/* Laying a run out on the job that this process is in, with a step for each world.
 *
 * The planner places the worlds on the job's nodes and divides its CPUs, so that no step waits for
 * another. A step cannot name its GPUs, so the worlds are also put in an order of starting. */
#pragma once

#include "lib/launch/run.h"

/* Creates the run's worlds. */
bool rf_steps_prepare(struct rf_run *run, struct rf_message *error);
