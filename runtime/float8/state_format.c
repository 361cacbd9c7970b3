#include "state_format.h"

#include <stdlib.h>

#include "error.h"

#define MAGIC "RFFLOAT8"
#define VERSION 1U
#define DAMAGED "; load it from another copy or an earlier checkpoint"

/* Where the fields are. Every version begins with the first two, and ends with the checksum. */
enum {
    AT_MAGIC = 0,
    AT_VERSION = 8,
    AT_EXPONENT_BITS = 12,
    AT_DYNAMIC = 14,
    AT_NONFINITE = 16,
    AT_PENDING = 24,
    AT_HISTORY_COUNT = 28,
    AT_HISTORY = 32,
    CHECKSUM_BYTES = 4
};

static void put_number(uint8_t *to, uint64_t number, int bytes)
{
    for (int i = 0; i < bytes; i++)
        to[i] = (uint8_t)(number >> 8 * i);
}

static uint64_t get_number(const uint8_t *from, int bytes)
{
    uint64_t number = 0;

    for (int i = 0; i < bytes; i++)
        number |= (uint64_t)from[i] << 8 * i;
    return number;
}

/* zlib's CRC-32, which is not worth a dependency for a hundred bytes. */
static uint32_t checksum(const uint8_t *bytes, size_t size)
{
    uint32_t sum = UINT32_MAX;

    for (size_t i = 0; i < size; i++) {
        sum ^= bytes[i];
        for (int bit = 0; bit < 8; bit++)
            sum = sum >> 1 ^ (sum & 1 ? 0xedb88320U : 0);
    }
    return ~sum;
}

static size_t state_bytes(size_t history_count)
{
    return AT_HISTORY + history_count * sizeof(amax_bits) + CHECKSUM_BYTES;
}

static unsigned exponent_bits(rankfit_dtype format)
{
    return format == RANKFIT_FLOAT8_E4M3 ? 4 : 5;
}

int list_history(struct tracker *tracker, float *list)
{
    int count = 0;

    for (int32_t age = 0; age < tracker->history_len; age++) {
        amax_bits amax = history_of(tracker)[(tracker->oldest + age) % tracker->history_len];

        if (amax != NO_AMAX)
            list[count++] = float_of_bits(amax);
    }
    return count;
}

rankfit_status state_write(const struct tracker *tracker, const float *history, int history_count,
                           void **state, size_t *size)
{
    size_t summed = state_bytes(history_count) - CHECKSUM_BYTES;
    uint8_t *bytes = malloc(summed + CHECKSUM_BYTES);

    if (!bytes)
        return set_error(RANKFIT_ERROR_MEMORY, "out of memory");
    memcpy(bytes + AT_MAGIC, MAGIC, AT_VERSION);
    put_number(bytes + AT_VERSION, VERSION, 4);
    put_number(bytes + AT_EXPONENT_BITS, exponent_bits(tracker->format), 2);
    put_number(bytes + AT_DYNAMIC, tracker->dynamic, 2);
    put_number(bytes + AT_NONFINITE, tracker->nonfinite, 8);
    put_number(bytes + AT_PENDING, (uint32_t)tracker->pending, 4);
    put_number(bytes + AT_HISTORY_COUNT, history_count, 4);
    for (int i = 0; i < history_count; i++)
        put_number(bytes + AT_HISTORY + i * sizeof(amax_bits), bits_of_float(history[i]), 4);
    put_number(bytes + summed, checksum(bytes, summed), CHECKSUM_BYTES);
    *state = bytes;
    *size = summed + CHECKSUM_BYTES;
    return RANKFIT_OK;
}

/* The checksum comes before the version, so that damage is not taken for a newer release. */
static rankfit_status check_frame(const uint8_t *state, size_t size)
{
    size_t summed = size - CHECKSUM_BYTES;
    uint64_t version;

    if (size < AT_VERSION || memcmp(state + AT_MAGIC, MAGIC, AT_VERSION) != 0)
        return set_error(RANKFIT_ERROR_ARGUMENT,
                         "these %zu bytes do not begin with " MAGIC
                         "; give the state as it was saved from a scaling",
                         size);
    if (summed < AT_EXPONENT_BITS ||
        get_number(state + summed, CHECKSUM_BYTES) != checksum(state, summed))
        return set_error(RANKFIT_ERROR_ARGUMENT,
                         "the state is damaged or cut short: its %zu bytes fail their "
                         "checksum" DAMAGED,
                         size);
    version = get_number(state + AT_VERSION, 4);
    if (version > VERSION)
        return set_error(RANKFIT_ERROR_ARGUMENT,
                         "the state is of version %u, and rankfit " RANKFIT_VERSION
                         " reads up to version %u; upgrade rankfit",
                         (unsigned)version, VERSION);
    return RANKFIT_OK;
}

static amax_bits get_amax(const uint8_t *from)
{
    return (amax_bits)(uint32_t)get_number(from, 4);
}

static bool fields_are_valid(const uint8_t *state, size_t size)
{
    if (size < state_bytes(0) || size != state_bytes(get_number(state + AT_HISTORY_COUNT, 4)))
        return false;
    for (size_t at = AT_HISTORY; at < size - CHECKSUM_BYTES; at += sizeof(amax_bits))
        if (!is_finite_amax(get_amax(state + at)))
            return false;
    return get_number(state + AT_VERSION, 4) == VERSION &&
           get_number(state + AT_EXPONENT_BITS, 2) - 4 <= 1 &&
           get_number(state + AT_DYNAMIC, 2) <= 1 && get_amax(state + AT_PENDING) >= NO_AMAX;
}

static const char *kind_name(bool dynamic, uint64_t exponent_width)
{
    static const char *const NAMES[2][2] = {{"delayed e4m3", "delayed e5m2"},
                                            {"dynamic e4m3", "dynamic e5m2"}};

    return NAMES[dynamic][exponent_width == 5];
}

static rankfit_status check_kind(const uint8_t *state, const struct tracker *tracker)
{
    const char *saved =
        kind_name(get_number(state + AT_DYNAMIC, 2), get_number(state + AT_EXPONENT_BITS, 2));
    const char *own = kind_name(tracker->dynamic, exponent_bits(tracker->format));

    if (saved == own)
        return RANKFIT_OK;
    return set_error(RANKFIT_ERROR_ARGUMENT,
                     "the state is of a %s scaling, and this one is %s; load each state into the "
                     "scaling of the tensor that it was saved for",
                     saved, own);
}

rankfit_status state_read(const uint8_t *state, size_t size, struct tracker *tracker)
{
    size_t count, first;
    rankfit_status status = check_frame(state, size);

    if (!status && !fields_are_valid(state, size))
        status = set_error(RANKFIT_ERROR_ARGUMENT,
                           "the state is damaged: it holds values that no scaling saves" DAMAGED);
    if (!status)
        status = check_kind(state, tracker);
    if (status)
        return status;
    count = get_number(state + AT_HISTORY_COUNT, 4);
    first = count > (size_t)tracker->history_len ? count - tracker->history_len : 0;
    for (size_t i = first; i < count; i++)
        record_amax(tracker, get_amax(state + AT_HISTORY + i * sizeof(amax_bits)),
                    tracker->most_recent ? NO_AMAX : tracker->source.basis);
    tracker->nonfinite = get_number(state + AT_NONFINITE, 8);
    tracker->pending = get_amax(state + AT_PENDING);
    return RANKFIT_OK;
}
