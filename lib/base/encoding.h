/* The one place where the bytes of a file that a person saved become text. Windows tools often save
 * UTF-16, and all of rankfit works in UTF-8. It never exits, as slurmctld calls it too. */
#pragma once

#include "lib/base/text.h"

/* A copy in UTF-8 with a NUL after it, for the caller to free, and its length in `*size`; NULL
 * after a failure. What is not UTF-16 stays as it is, for the parser to accept or refuse. */
char *rf_to_utf8(const char *bytes, size_t *size, struct rf_message *error);
