#include "lib/records/writer.h"

#include <math.h>
#include <stdlib.h>

#include "planner/request/request.h"

void rf_writer_open(struct rf_writer *writer, const char *folder, const char *kind)
{
    *writer = (struct rf_writer){0};
    if (folder && line_file_place(&writer->file, folder, kind))
        line_file_begin(&writer->file, kind);
}

void rf_writer_number(struct rf_writer *writer, const char *key, double value)
{
    if (!(value >= 0 && value < 0x1p63))
        line_file_text(&writer->file, key, NULL);
    else if (value >= 1e12 || value == (double)(int64_t)value)
        line_file_number(&writer->file, key, (int64_t)value, 0);
    else
        line_file_number(&writer->file, key, (int64_t)(value * 1e4), 4);
}

void rf_writer_count(struct rf_writer *writer, const char *key, uint32_t value)
{
    rf_writer_number(writer, key, value == RF_UNSET ? NAN : (double)value);
}

void rf_writer_text(struct rf_writer *writer, const char *key, struct rf_span text)
{
    struct rf_message printable;

    if (text.at)
        rf_message_set(&printable, "%.*s", (int)text.length, text.at);
    line_file_text(&writer->file, key, text.at ? printable.text : NULL);
}

bool rf_writer_close(struct rf_writer *writer)
{
    bool written = line_file_flush(&writer->file);

    free(writer->file.waiting);
    return written;
}
