#include "lib/records/writer.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "lib/base/clock.h"
#include "planner/request/request.h"

static void add(struct rf_writer *writer, const char *text, size_t length)
{
    char *lines = writer->is_placed ? realloc(writer->lines, writer->length + length + 1) : NULL;

    writer->is_placed = lines != NULL;
    if (!lines)
        return;
    memcpy(lines + writer->length, text, length);
    writer->length += length;
    lines[writer->length] = '\0';
    writer->lines = lines;
}

static void add_word(struct rf_writer *writer, const char *word)
{
    add(writer, word, strlen(word));
}

static bool line_is_open(const struct rf_writer *writer)
{
    return writer->length && writer->lines[writer->length - 1] != '\n';
}

static void add_key(struct rf_writer *writer, const char *key)
{
    add_word(writer, line_is_open(writer) ? ",\"" : "{\"");
    add_word(writer, key);
    add_word(writer, "\":");
}

static void end_line(struct rf_writer *writer)
{
    if (line_is_open(writer))
        add_word(writer, "}\n");
}

static void add_type_and_time(struct rf_writer *writer, const char *type)
{
    rf_writer_text(writer, "type", rf_span_of(type));
    rf_writer_number(writer, "time", rf_now());
}

void rf_writer_open(struct rf_writer *writer, const char *folder, const char *kind)
{
    writer->lines = NULL;
    writer->length = 0;
    writer->is_placed = folder && line_file_place(&writer->file, folder, kind);
    rf_writer_count(writer, "format", RF_RECORDS_FORMAT);
    add_type_and_time(writer, kind);
}

void rf_writer_line(struct rf_writer *writer, const char *type)
{
    end_line(writer);
    add_type_and_time(writer, type);
}

void rf_writer_number(struct rf_writer *writer, const char *key, double value)
{
    char text[32] = "null";

    if (isfinite(value))
        snprintf(text, sizeof(text), "%.15g",
                 fabs(value) < 1e12 ? (double)(int64_t)(value * 1e4) / 1e4 : value);
    add_key(writer, key);
    add_word(writer, text);
}

void rf_writer_count(struct rf_writer *writer, const char *key, uint32_t value)
{
    rf_writer_number(writer, key, value == RF_UNSET ? NAN : (double)value);
}

void rf_writer_text(struct rf_writer *writer, const char *key, struct rf_span text)
{
    struct rf_message printable;

    add_key(writer, key);
    if (!text.at) {
        add_word(writer, "null");
        return;
    }
    rf_message_set(&printable, "%.*s", (int)text.length, text.at);
    add_word(writer, "\"");
    for (const char *letter = printable.text; *letter; letter++) {
        if (*letter == '"' || *letter == '\\')
            add_word(writer, "\\");
        add(writer, letter, 1);
    }
    add_word(writer, "\"");
}

bool rf_writer_flush(struct rf_writer *writer)
{
    end_line(writer);
    if (writer->is_placed && writer->length && line_file_append(&writer->file, writer->lines))
        writer->length = 0;
    return writer->length == 0;
}

void rf_writer_close(struct rf_writer *writer)
{
    rf_writer_flush(writer);
    free(writer->lines);
    writer->lines = NULL;
    writer->is_placed = false;
}
