/* Arithmetic on counts such as CPUs and ranks. The numbers come from users, so a result that is too
 * large stops at UINT32_MAX and does not wrap around. */
#pragma once

#include <stdint.h>

#define RF_COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
/* Gives -1, 0 or 1, as qsort wants. */
#define RF_COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

static inline uint32_t rf_min(uint32_t a, uint32_t b)
{
    return a < b ? a : b;
}

static inline uint32_t rf_max(uint32_t a, uint32_t b)
{
    return a > b ? a : b;
}

static inline uint32_t rf_saturate(uint64_t value)
{
    return value > UINT32_MAX ? UINT32_MAX : (uint32_t)value;
}

static inline uint32_t rf_product(uint32_t a, uint32_t b)
{
    return rf_saturate((uint64_t)a * b);
}

static inline uint32_t rf_divide_up(uint64_t dividend, uint64_t divisor)
{
    return divisor ? rf_saturate(dividend / divisor + (dividend % divisor != 0)) : UINT32_MAX;
}

static inline uint32_t rf_round_up(uint32_t value, uint32_t multiple)
{
    return rf_divide_up(value, multiple) * multiple;
}

static inline uint32_t rf_round_down(uint32_t value, uint32_t multiple)
{
    return multiple ? value - value % multiple : value;
}
