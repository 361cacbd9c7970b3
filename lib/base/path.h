/* A path as a value, so that it can be made within a call and needs no freeing. */
#pragma once

#include <limits.h>
#include <stdio.h>

#include "lib/base/text.h"

/* A path that had to be cut is still too long for the kernel, so it never names another file. */
struct rf_path {
    char text[PATH_MAX + 1];
};

RF_PRINTF(1) static inline struct rf_path rf_path_of(const char *format, ...)
{
    struct rf_path path;
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(path.text, sizeof(path.text), format, arguments);
    va_end(arguments);
    return path;
}
