#include "cli/command.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void rf_say(const char *format, ...)
{
    struct rf_message line;
    va_list arguments;

    va_start(arguments, format);
    rf_message_set_list(&line, format, arguments);
    va_end(arguments);
    fprintf(stderr, "rankfit: %s\n", line.text);
}

void *rf_allocate(size_t count, size_t size)
{
    void *memory = calloc(count ? count : 1, size);

    if (!memory)
        exit(RF_QUIT(RF_EXIT_FAILED, "out of memory"));
    return memory;
}

void *rf_grow(void *items, size_t *count, size_t size)
{
    if ((*count & (*count - 1)) == 0) /* the room doubles at each power of two */
        items = reallocarray(items, *count ? 2 * *count : 1, size);
    if (!items)
        exit(RF_QUIT(RF_EXIT_FAILED, "out of memory"));
    memset((char *)items + (*count)++ * size, 0, size);
    return items;
}

char *rf_format(const char *format, ...)
{
    va_list arguments;
    char *text;
    int length;

    va_start(arguments, format);
    length = vasprintf(&text, format, arguments);
    va_end(arguments);
    if (length < 0)
        exit(RF_QUIT(RF_EXIT_FAILED, "out of memory"));
    return text;
}
