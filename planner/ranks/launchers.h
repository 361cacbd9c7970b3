/* This recognises a launcher in a command: torchrun, accelerate launch or deepspeed. A launcher
 * starts the ranks of its node itself, so it must run once per node, and its own flags override the
 * plan's variables. */
#pragma once

#include "lib/base/text.h"

/* The name of the launcher, wherever it stands in the NULL-terminated command, or NULL. */
const char *rf_launcher_in(char *const *command);

enum rf_launcher_fit {
    RF_LAUNCHER_FITS,
    RF_LAUNCHER_OVERRIDES, /* The launcher starts other ranks than planned, so warn. */
    RF_LAUNCHER_CONFLICTS  /* The launcher would hang, or start several trainings. */
};

/* Judges the launcher's flags against the plan. A command without a launcher is fine. */
enum rf_launcher_fit rf_launcher_check(char *const *command, uint32_t nodes,
                                       uint32_t ranks_per_node, struct rf_message *message);
