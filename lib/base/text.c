#include "lib/base/text.h"

#include <stdio.h>
#include <string.h>

/* The locale's tolower would make the plan depend on who asks. */
static int lower(char letter)
{
    return letter >= 'A' && letter <= 'Z' ? letter - 'A' + 'a' : letter;
}

static bool is_among(char letter, const char *letters)
{
    return letter != '\0' && strchr(letters, letter);
}

struct rf_span rf_span_of(const char *text)
{
    return (struct rf_span){text, text ? strlen(text) : 0};
}

struct rf_span rf_span_trim(struct rf_span span)
{
    while (span.length && is_among(span.at[0], " \t\r\n")) {
        span.at++;
        span.length--;
    }
    while (span.length && is_among(span.at[span.length - 1], " \t\r\n"))
        span.length--;
    return span;
}

bool rf_span_next(struct rf_span *rest, const char *separators, struct rf_span *item)
{
    size_t length = 0;

    if (!rest->at)
        return false;
    while (length < rest->length && !is_among(rest->at[length], separators))
        length++;
    *item = (struct rf_span){rest->at, length};
    if (length == rest->length)
        *rest = (struct rf_span){NULL, 0};
    else
        *rest = (struct rf_span){rest->at + length + 1, rest->length - length - 1};
    return true;
}

bool rf_span_skip(struct rf_span *span, const char *prefix)
{
    size_t length = strlen(prefix);

    if (!span->at || span->length < length || memcmp(span->at, prefix, length) != 0)
        return false;
    span->at += length;
    span->length -= length;
    return true;
}

bool rf_span_is(struct rf_span span, const char *word)
{
    return rf_span_skip(&span, word) && span.length == 0;
}

int rf_span_compare(struct rf_span one, struct rf_span other)
{
    size_t shared = one.length < other.length ? one.length : other.length;
    int order = shared ? memcmp(one.at, other.at, shared) : 0;

    return order ? order : (one.length > shared) - (other.length > shared);
}

static bool are_same_in_any_case(struct rf_span one, struct rf_span other)
{
    if (one.length != other.length)
        return false;
    for (size_t i = 0; i < one.length; i++)
        if (lower(one.at[i]) != lower(other.at[i]))
            return false;
    return true;
}

bool rf_span_is_any_case(struct rf_span span, const char *word)
{
    return are_same_in_any_case(span, rf_span_of(word));
}

bool rf_span_to_choice(struct rf_span span, const char *choices, uint32_t *index)
{
    struct rf_span rest = rf_span_of(choices), choice;

    for (uint32_t i = 0; rf_span_next(&rest, "|", &choice); i++) {
        if (are_same_in_any_case(span, choice)) {
            *index = i;
            return true;
        }
    }
    return false;
}

bool rf_span_copy(struct rf_span span, char *buffer, size_t size)
{
    if (span.length >= size)
        return false;
    if (span.length)
        memcpy(buffer, span.at, span.length);
    buffer[span.length] = '\0';
    return true;
}

bool rf_span_to_count(struct rf_span span, uint32_t largest, uint32_t *count)
{
    uint64_t value = 0;

    if (span.length == 0)
        return false;
    for (size_t i = 0; i < span.length; i++) {
        if (span.at[i] < '0' || span.at[i] > '9')
            return false;
        value = value * 10 + (uint64_t)(span.at[i] - '0');
        if (value > largest)
            return false;
    }
    *count = (uint32_t)value;
    return true;
}

bool rf_span_to_mebibytes(struct rf_span span, uint32_t *mebibytes)
{
    static const char units[] = "kmgt";
    const char *unit = &units[1];
    uint32_t number;
    uint64_t value;

    if (span.length > 2 && lower(span.at[span.length - 1]) == 'b' &&
        is_among((char)lower(span.at[span.length - 2]), units))
        span.length--;
    if (span.length && is_among((char)lower(span.at[span.length - 1]), units))
        unit = strchr(units, lower(span.at[--span.length]));
    if (!rf_span_to_count(span, UINT32_MAX, &number))
        return false;
    value = (((uint64_t)number << (10 * (unit - units))) + 1023) / 1024;
    if (value >= UINT32_MAX)
        return false;
    *mebibytes = (uint32_t)value;
    return true;
}

void rf_nearest_offer(struct rf_nearest *nearest, const char *word)
{
    size_t row[64];
    size_t length = strlen(word);

    if (length >= sizeof(row) / sizeof(row[0]) || nearest->typed.length > 2 * length)
        return;
    for (size_t j = 0; j <= length; j++)
        row[j] = j;
    for (size_t i = 0; i < nearest->typed.length; i++) {
        size_t diagonal = row[0]++;

        for (size_t j = 1; j <= length; j++) {
            size_t replaced = diagonal + (lower(nearest->typed.at[i]) != lower(word[j - 1]));
            size_t shifted = (row[j] < row[j - 1] ? row[j] : row[j - 1]) + 1;

            diagonal = row[j];
            row[j] = replaced < shifted ? replaced : shifted;
        }
    }
    if (row[length] <= 1 + length / 3 && (!nearest->word || row[length] < nearest->distance)) {
        nearest->word = word;
        nearest->distance = row[length];
    }
}

struct rf_text rf_text_in(char *buffer, size_t size)
{
    buffer[0] = '\0';
    return (struct rf_text){.data = buffer, .size = size};
}

void rf_text_add(struct rf_text *text, const char *format, ...)
{
    size_t room = text->size - text->length;
    va_list arguments;
    int length;

    va_start(arguments, format);
    length = vsnprintf(text->data + text->length, room, format, arguments);
    va_end(arguments);
    if (length < 0 || (size_t)length >= room) {
        text->cut = true;
        text->length += strnlen(text->data + text->length, room - 1);
    } else {
        text->length += (size_t)length;
    }
}

/* The bytes of the character at `text`; 0 for a control character or for what is not UTF-8. */
static size_t printable_length(const unsigned char *text)
{
    static const uint32_t least[] = {[2] = 0xa0, [3] = 0x800, [4] = 0x10000};
    size_t length = text[0] < 0xe0 ? 2 : text[0] < 0xf0 ? 3 : 4;
    uint32_t code = text[0] & 0xffU >> length;

    if (text[0] < 0xc0)
        return text[0] >= ' ' && text[0] <= '~';
    for (size_t i = 1; i < length; i++) {
        if ((text[i] & 0xc0) != 0x80)
            return 0;
        code = code << 6 | (text[i] & 0x3fU);
    }
    /* These break a line, or turn the rest of it from right to left. */
    if ((code >= 0x2028 && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069))
        return 0;
    return code < least[length] || code > 0x10ffff || (code >= 0xd800 && code < 0xe000) ? 0
                                                                                        : length;
}

void rf_message_set_list(struct rf_message *message, const char *format, va_list arguments)
{
    struct rf_message written; /* an argument may be the message's own text */

    if (vsnprintf(written.text, sizeof(written.text), format, arguments) < 0)
        written.text[0] = '\0';
    for (char *letter = written.text; *letter;) {
        size_t length = printable_length((const unsigned char *)letter);

        if (length)
            letter += length;
        else
            *letter++ = '?';
    }
    *message = written;
}

void rf_message_set(struct rf_message *message, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    rf_message_set_list(message, format, arguments);
    va_end(arguments);
}

struct rf_message rf_message_of(const char *format, ...)
{
    struct rf_message message;
    va_list arguments;

    va_start(arguments, format);
    rf_message_set_list(&message, format, arguments);
    va_end(arguments);
    return message;
}

void rf_message_locate(struct rf_message *message, const char *file, size_t line)
{
    rf_message_set(message, "%s:%zu: %s", file, line, message->text);
}
