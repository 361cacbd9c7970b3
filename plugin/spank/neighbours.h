/* What lies beside this plugin: its files, and the other SPANK plugins in the process. Slurm tells
 * a plugin nothing of the others, but it loads them in the order of plugstack.conf. */
#pragma once

#include <limits.h>
#include <stdbool.h>

/* The path of `name` beside this plugin. */
bool rf_plugin_neighbour(const char *name, char path[PATH_MAX]);

/* The folder that holds the probe's, if that is the first on a task's PYTHONPATH. */
bool rf_probe_parent(const char *python_path, char parent[PATH_MAX]);

/* `name` is the one that it gives to SPANK_PLUGIN. */
bool rf_plugin_is_loaded(const char *name);

/* The file of a plugin that is listed after this one and has that hook; or NULL. */
const char *rf_later_plugin_with(const char *hook);
