/* Writes a record in this project's own types. The runtime's line_file does the work, so that a
 * training and the monitor write in one way. It needs libc alone, and so no library of the user's
 * can keep a monitor from starting. */
#pragma once

#include <line_file.h>

#include "lib/base/text.h"

enum {
    RF_RECORDS_FORMAT = LINE_FILE_FORMAT
};

/* Lines gather here until they are flushed. */
struct rf_writer {
    struct line_file file;
};

/* Begins the first line. If `folder` is NULL or cannot be used, all that follows does nothing. */
void rf_writer_open(struct rf_writer *writer, const char *folder, const char *kind);
/* These write null for NAN, RF_UNSET and a span of NULL. */
void rf_writer_number(struct rf_writer *writer, const char *key, double value);
void rf_writer_count(struct rf_writer *writer, const char *key, uint32_t value);
void rf_writer_text(struct rf_writer *writer, const char *key, struct rf_span text);
/* False, with errno set, if lines are left unwritten. */
bool rf_writer_close(struct rf_writer *writer);
