/* What a rank needs in a container of Apptainer's, which may be set up to drop its variables and to
 * hide the node's folders. */
#pragma once

/* The value of --mount that shows `path` at the same place in the container. The caller frees it.
 */
char *rf_apptainer_mount(const char *path);

/* If `command` calls Apptainer, this changes the environment so that the rank's variables and the
 * folder of its records get into the container. */
void rf_apptainer_prepare(char *const *command);
