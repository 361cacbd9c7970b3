/* Reads from a plugin's file which Slurm it was built for, and which hooks it has. It uses libelf
 * and not dlopen, so that none of the plugin's code runs. */
#pragma once

#include "lib/base/text.h"

/* A version of Slurm is a byte each for X, Y and Z, as in its headers; 0 is unknown. */
#define RF_VERSION_TEXT(version) rf_version_text(version, (char[16]){0})

const char *rf_version_text(uint32_t version, char text[static 16]);
/* From "24.11.5" or "25.05.0-0rc1"; 0 for anything else. */
uint32_t rf_version_parse(struct rf_span text);

/* 0, with the reason, unless the file is a whole plugin of that type, such as "spank". */
uint32_t rf_plugin_file_version(const char *path, const char *type, struct rf_message *error);

/* False too if the file cannot be read. */
bool rf_plugin_file_exports(const char *path, const char *symbol);
