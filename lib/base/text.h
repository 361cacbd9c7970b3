/* Reading and writing text without allocating, so that it is safe anywhere, even in slurmctld. A
 * span points into text that is being parsed, an rf_text builds text in the caller's buffer, and an
 * rf_message carries an error from where it arises to where it is shown. */
#pragma once

#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define RF_PRINTF(format_index) __attribute__((format(printf, format_index, (format_index) + 1)))

/* Part of a string that someone else owns. `at` is NULL once rf_span_next has used it up. */
struct rf_span {
    const char *at;
    size_t length;
};

/* The arguments of "%.*s" for a user's text in a message, cut to a readable length. */
#define RF_SHOWN(span) (int)((span).length < 60 ? (span).length : 60), (span).at

struct rf_span rf_span_of(const char *text);
struct rf_span rf_span_trim(struct rf_span span);
/* Moves the text before the next of `separators` from `rest` to `item`. False at the end. */
bool rf_span_next(struct rf_span *rest, const char *separators, struct rf_span *item);
/* Drops `prefix` from the front if it is there. */
bool rf_span_skip(struct rf_span *span, const char *prefix);
bool rf_span_is(struct rf_span span, const char *word);
/* Orders them as strcmp would. */
int rf_span_compare(struct rf_span one, struct rf_span other);
bool rf_span_is_any_case(struct rf_span span, const char *word);
/* The place of the word among `choices`, which are written as "yes|no"; in any case. */
bool rf_span_to_choice(struct rf_span span, const char *choices, uint32_t *index);
/* False if it does not fit. */
bool rf_span_copy(struct rf_span span, char *buffer, size_t size);
/* Decimal digits alone, up to `largest`. */
bool rf_span_to_count(struct rf_span span, uint32_t largest, uint32_t *count);
/* MiB, or a number with Slurm's K, M, G or T. */
bool rf_span_to_mebibytes(struct rf_span span, uint32_t *mebibytes);

/* Finds the word that a typo was meant to be: offer each word, then read `word`. */
struct rf_nearest {
    struct rf_span typed;
    const char *word; /* NULL while nothing is near */
    size_t distance;
};

void rf_nearest_offer(struct rf_nearest *nearest, const char *word);

/* Always terminated; what does not fit is dropped and sets `cut`. */
struct rf_text {
    char *data;
    size_t size;
    size_t length;
    bool cut;
};

struct rf_text rf_text_in(char *buffer, size_t size);
/* An empty text with a buffer of its own, which lasts as long as the enclosing block. */
#define RF_TEXT(size) rf_text_in((char[size]){""}, size)
void rf_text_add(struct rf_text *text, const char *format, ...) RF_PRINTF(2);

static inline const char *rf_plural(uint64_t count)
{
    return count == 1 ? "" : "s";
}

/* One line for a person: the cause, then the fix. */
struct rf_message {
    char text[512];
};

/* Control characters and bytes that are not UTF-8 become '?', so a user's text cannot start a line,
 * steer a terminal or break JSON. */
void rf_message_set(struct rf_message *message, const char *format, ...) RF_PRINTF(2);
void rf_message_set_list(struct rf_message *message, const char *format, va_list arguments)
    __attribute__((format(printf, 2, 0)));
/* The same by value, for a printable text that is needed only as an argument. */
struct rf_message rf_message_of(const char *format, ...) RF_PRINTF(1);
/* Puts "FILE:LINE: " in front. */
void rf_message_locate(struct rf_message *message, const char *file, size_t line);

/* For `return RF_FAIL(error, ...)`. A macro, so that the analyzers see the false. */
#define RF_FAIL(...) (rf_message_set(__VA_ARGS__), false)
