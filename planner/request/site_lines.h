/* Splits the text of rankfit.conf into Key=Value pairs and the ends of lines. The syntax is that of
 * slurm.conf, with its comments, quotes and continued lines, but it forgives an editor's
 * look-alikes and refuses what Slurm would pass over. It knows no key. */
#pragma once

#include "lib/base/text.h"

struct rf_site_reader {
    char *text; /* a copy, with plain newlines, spaces and quotes */
    char *at;
    char *line_start;
    uint32_t line; /* of `at`, from 1 */
};

struct rf_site_pair {
    struct rf_span key;
    struct rf_span value;
    uint32_t line;
    size_t indent; /* of the first pair on a line */
};

enum rf_site_token {
    RF_SITE_PAIR,
    RF_SITE_LINE_END,
    RF_SITE_FILE_END,
    RF_SITE_BROKEN
};

/* After a failure `line` says where. Close the reader either way. */
bool rf_site_reader_open(struct rf_site_reader *reader, struct rf_span text,
                         struct rf_message *error);
enum rf_site_token rf_site_reader_next(struct rf_site_reader *reader, struct rf_site_pair *pair,
                                       struct rf_message *error);
void rf_site_reader_close(struct rf_site_reader *reader);
