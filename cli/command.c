#include "cli/command.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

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
