/* Allocation for rankfit's own programs, which end when memory is out, so that no caller has to
 * check. The plugins live in Slurm's processes, and must not use it. */
#pragma once

#include "lib/base/text.h"

_Noreturn void rf_out_of_memory(void);
/* Zeroed; ends the process if memory is out. */
void *rf_allocate(size_t count, size_t size) __attribute__((returns_nonnull));
/* `items` with one more, zeroed, which `*count` includes afterwards. It ends the process too. */
void *rf_grow(void *items, size_t *count, size_t size) __attribute__((returns_nonnull));
/* A pointer to the new last item. */
#define RF_APPEND(items, count) \
    ((items) = rf_grow(items, &(count), sizeof(*(items))), &(items)[(count)-1])
char *rf_format(const char *format, ...) RF_PRINTF(1) __attribute__((returns_nonnull));
