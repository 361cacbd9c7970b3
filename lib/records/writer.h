/* Writing records: JSON Lines, a file per writer, whose first line has the format's version.
 * It needs libc alone, so that no library of the user's can keep a monitor from starting. */
#pragma once

#include <line_file.h>

#include "lib/base/text.h"

enum {
    RF_RECORDS_FORMAT = 1
};

/* Lines gather here until they are flushed. */
struct rf_writer {
    struct line_file file;
    char *lines;
    size_t length;
    bool is_placed;
};

/* Begins the first line. If `folder` cannot be used, all that follows does nothing. */
void rf_writer_open(struct rf_writer *writer, const char *folder, const char *kind);
/* Ends the line before, and begins one with this type and the time. */
void rf_writer_line(struct rf_writer *writer, const char *type);
/* These write null for NAN, RF_UNSET and a span of NULL. */
void rf_writer_number(struct rf_writer *writer, const char *key, double value);
void rf_writer_count(struct rf_writer *writer, const char *key, uint32_t value);
void rf_writer_text(struct rf_writer *writer, const char *key, struct rf_span text);
/* Lines that cannot be written are kept for the next flush. */
bool rf_writer_flush(struct rf_writer *writer);
void rf_writer_close(struct rf_writer *writer);
