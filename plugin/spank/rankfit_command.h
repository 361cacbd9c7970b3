/* Running the rankfit command, as the user, for what a plugin should not do itself. */
#pragma once

#include <stddef.h>

/* `words` begin with "rankfit". Returns 0 or the errno of starting it. `output` gets the beginning
 * of its standard output, and is empty unless it succeeded. */
int rf_own_command_run(char *const *words, char *output, size_t size);
