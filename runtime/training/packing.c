#include "packing.h"

#include "error.h"

rankfit_status check_boundaries(const char *kind, size_t number, const int32_t *boundaries,
                                size_t count, size_t length)
{
    if (count == 0 || boundaries[0] != 0)
        return set_error(RANKFIT_ERROR_ARGUMENT,
                         "the boundaries of %s %zu do not start with 0; for sequences of 3 and 5 "
                         "tokens, give 0, 3, 8",
                         kind, number);
    for (size_t i = 1; i < count; i++)
        if (boundaries[i] < boundaries[i - 1])
            return set_error(RANKFIT_ERROR_ARGUMENT,
                             "the boundaries of %s %zu fall from %d to %d; give the end of each "
                             "sequence, not its length",
                             kind, number, boundaries[i - 1], boundaries[i]);
    if ((size_t)boundaries[count - 1] > length)
        return set_error(
            RANKFIT_ERROR_ARGUMENT,
            "the boundaries of %s %zu end at %d, and it has %zu tokens; cut them where "
            "the tokens were cut",
            kind, number, boundaries[count - 1], length);
    return RANKFIT_OK;
}

/* A pack's sequences, and then the padding at its end. Any of them may be empty. */
static size_t part_count(const struct rankfit_pack *pack)
{
    return pack->boundaries ? pack->boundary_count : 2;
}

static size_t part_start(const struct rankfit_pack *pack, size_t part)
{
    if (pack->boundaries && part < pack->boundary_count)
        return (size_t)pack->boundaries[part];
    return part ? pack->length : 0;
}

static rankfit_status check_packs(const struct rankfit_pack *packs, size_t count,
                                  const struct rankfit_forward *forward)
{
    size_t length = 0, boundaries = 1;

    for (size_t i = 0; i < count; i++) {
        const struct rankfit_pack *pack = &packs[i];

        if (pack->length && !pack->tokens)
            return set_error(RANKFIT_ERROR_ARGUMENT, "the tokens of pack %zu are NULL", i);
        if (pack->length > INT32_MAX - length)
            return set_error(RANKFIT_ERROR_ARGUMENT,
                             "the packs have more than %d tokens; join fewer", INT32_MAX);
        if (pack->boundaries &&
            check_boundaries("pack", i, pack->boundaries, pack->boundary_count, pack->length))
            return RANKFIT_ERROR_ARGUMENT;
        length += pack->length;
        for (size_t part = 0; part < part_count(pack); part++)
            boundaries += part_start(pack, part) < part_start(pack, part + 1);
    }
    if (!forward->boundaries || (length && (!forward->tokens || !forward->labels ||
                                            !forward->positions || !forward->padding)))
        return set_error(RANKFIT_ERROR_ARGUMENT, "rankfit_join_packs: an output array is NULL");
    if (forward->length < length || forward->boundary_count < boundaries)
        return set_error(RANKFIT_ERROR_ARGUMENT,
                         "the output has room for %zu tokens and %zu boundaries; give it %zu and "
                         "%zu, and set both counts before each call",
                         forward->length, forward->boundary_count, length, boundaries);
    return RANKFIT_OK;
}

static void append_part(const struct rankfit_pack *pack, size_t part,
                        struct rankfit_forward *forward)
{
    size_t start = part_start(pack, part), end = part_start(pack, part + 1);
    bool all_padding = part + 1 == part_count(pack);
    int64_t position = 0, *previous_label = NULL;

    if (start == end)
        return;
    for (size_t from = start; from < end; from++) {
        bool padding = all_padding || (pack->padding && pack->padding[from]);
        size_t to = forward->length++;

        forward->tokens[to] = pack->tokens[from];
        forward->padding[to] = padding;
        forward->positions[to] = padding ? 0 : position++;
        forward->labels[to] = padding || !pack->labels ? RANKFIT_IGNORED_LABEL : pack->labels[from];
        if (padding || pack->labels)
            continue;
        if (previous_label)
            *previous_label = pack->tokens[from];
        previous_label = &forward->labels[to];
    }
    forward->boundaries[forward->boundary_count++] = (int32_t)forward->length;
    if (end - start > forward->max_length)
        forward->max_length = end - start;
}

rankfit_status rankfit_join_packs(const struct rankfit_pack *packs,
                                  size_t packed_samples_per_forward,
                                  struct rankfit_forward *forward)
{
    rankfit_status status;

    if (!forward || (!packs && packed_samples_per_forward))
        return set_error(RANKFIT_ERROR_ARGUMENT, "rankfit_join_packs: an argument is NULL");
    status = check_packs(packs, packed_samples_per_forward, forward);
    if (status)
        return status;
    forward->length = forward->max_length = 0;
    forward->boundaries[0] = 0;
    forward->boundary_count = 1;
    for (size_t i = 0; i < packed_samples_per_forward; i++)
        for (size_t part = 0; part < part_count(&packs[i]); part++)
            append_part(&packs[i], part, forward);
    return RANKFIT_OK;
}
