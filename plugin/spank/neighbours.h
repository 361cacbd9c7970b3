/* Finds this plugin's own file, and the other SPANK plugins in the process. Slurm tells
 * a plugin nothing of the others, but it loads them in the order of plugstack.conf. */
#pragma once

#include <stdbool.h>

/* This plugin's own path, or "". */
const char *rf_plugin_file(void);

/* `name` is the one that it gives to SPANK_PLUGIN. */
bool rf_plugin_is_loaded(const char *name);

/* The file of a plugin that is listed after this one and has that hook; or NULL. */
const char *rf_later_plugin_with(const char *hook);
