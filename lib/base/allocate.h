/* Allocation for rankfit's own programs, which end when memory is out, so that no caller has to
 * check. The plugins live in Slurm's processes, and must not use it. It brings in
 * stdlib.h, for the callers' free and qsort. */
#pragma once

#include <stdlib.h>

#include "lib/base/text.h"

_Noreturn void rf_out_of_memory(void);
/* The memory is zeroed. */
void *rf_allocate(size_t count, size_t size) __attribute__((returns_nonnull));
/* Returns `items` with one more, which is zeroed and which `*count` includes afterwards. */
void *rf_grow(void *items, size_t *count, size_t size) __attribute__((returns_nonnull));
/* Grows an array that starts as NULL, and gives a pointer to its new last item. */
#define RF_APPEND(items, count) \
    ((items) = rf_grow(items, &(count), sizeof(*(items))), &(items)[(count)-1])
/* Sorts such an array. qsort itself must not get the NULL of an empty one. */
#define RF_SORT(items, count, order) \
    ((count) ? qsort(items, count, sizeof(*(items)), order) : (void)0)
/* Formats into a new string, for the caller to free. */
char *rf_format(const char *format, ...) RF_PRINTF(1) __attribute__((returns_nonnull));
/* Frees `list`, and returns it with `separator` and `item` added. After NULL, `item` stands alone.
 */
char *rf_join(char *list, const char *separator, const char *item);
