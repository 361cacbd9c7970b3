#include "lib/base/allocate.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

_Noreturn void rf_out_of_memory(void)
{
    fputs("rankfit: error: out of memory\n", stderr);
    exit(EXIT_FAILURE);
}

void *rf_allocate(size_t count, size_t size)
{
    void *memory = calloc(count ? count : 1, size);

    if (!memory)
        rf_out_of_memory();
    return memory;
}

void *rf_grow(void *items, size_t *count, size_t size)
{
    if ((*count & (*count - 1)) == 0) /* the room doubles at each power of two */
        items = reallocarray(items, *count ? 2 * *count : 1, size);
    if (!items)
        rf_out_of_memory();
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
        rf_out_of_memory();
    return text;
}

char *rf_join(char *list, const char *separator, const char *item)
{
    char *longer = list ? rf_format("%s%s%s", list, separator, item) : rf_format("%s", item);

    free(list);
    return longer;
}
