#include "failure.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

void failure_describe(struct failure *failure, rankfit_status status, const char *format, ...)
{
    char text[FAILURE_TEXT_BYTES];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(text, sizeof(text), format, arguments);
    va_end(arguments);
    memcpy(failure->text, text, strlen(text) + 1);
    failure->status = status;
}
