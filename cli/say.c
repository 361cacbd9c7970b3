#include "cli/say.h"

#include <stdarg.h>
#include <stdio.h>

void rf_say(const char *format, ...)
{
    struct rf_message line;
    va_list arguments;

    va_start(arguments, format);
    rf_message_set_list(&line, format, arguments);
    va_end(arguments);
    fprintf(stderr, "rankfit: %s\n", line.text);
}
