#include "planner/request/gpus.h"

#include <string.h>

#include "lib/base/arithmetic.h"

enum {
    LARGEST_COUNT = 1000000,
    MOST_TYPES = 16
};

const char *const rf_visible_gpu_variables[] = {"CUDA_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES",
                                                "GPU_DEVICE_ORDINAL", NULL};

/* An entry may end in a remark with commas of its own: gpu:4(IDX:0,2-4). */
static bool next_entry(struct rf_span *rest, struct rf_span *entry)
{
    struct rf_span remark;

    if (!rf_span_next(rest, ",;(", entry))
        return false;
    /* Not a remark, but how Slurm prints a missing type: gpu:(null):4. */
    if (rest->at && rest->at[-1] == '(' && rf_span_skip(rest, "null):")) {
        rf_span_next(rest, ",;(", &remark);
        entry->length = (size_t)(remark.at + remark.length - entry->at);
    }
    if (rest->at && rest->at[-1] == '(') {
        rf_span_next(rest, ")", &remark);
        rf_span_skip(rest, ",");
    }
    *entry = rf_span_trim(*entry);
    return true;
}

static bool is_digits(struct rf_span span)
{
    for (size_t i = 0; i < span.length; i++)
        if (span.at[i] < '0' || span.at[i] > '9')
            return false;
    return span.length > 0;
}

/* A type ends up in flags and in replies that are split at spaces. */
static bool is_type(struct rf_span span)
{
    for (size_t i = 0; i < span.length; i++)
        if ((unsigned char)span.at[i] <= ' ' || (unsigned char)span.at[i] > '~')
            return false;
    return span.length > 0 && span.at[0] != '-';
}

/* What follows "gpu": nothing, a count, a type, or a type and a count. */
static bool read_type_and_count(struct rf_span fields, struct rf_gpus *entry)
{
    struct rf_span field;

    entry->count = 1;
    while (rf_span_next(&fields, ":=", &field)) {
        bool last = !fields.at;

        if (last && is_digits(field))
            return rf_span_to_count(field, LARGEST_COUNT, &entry->count);
        if (rf_span_is(field, "no_consume") || rf_span_is(field, "(null)"))
            continue;
        if (entry->type[0] || !is_type(field) ||
            !rf_span_copy(field, entry->type, sizeof(entry->type)))
            return false;
    }
    return true;
}

bool rf_gpus_next(struct rf_span *rest, enum rf_gpu_spelling spelling, struct rf_gpus *entry)
{
    struct rf_span text;

    while (next_entry(rest, &text)) {
        bool prefixed = rf_span_skip(&text, "gres/") || rf_span_skip(&text, "gres:");
        struct rf_span fields = text, name = text;

        rf_span_next(&fields, ":=", &name);
        if (!rf_span_is(name, "gpu")) {
            if (prefixed || spelling != RF_GPUS_ALONE || text.length == 0)
                continue;
            fields = text;
        }
        *entry = (struct rf_gpus){0};
        entry->named = read_type_and_count(fields, entry);
        return true;
    }
    return false;
}

bool rf_gpus_parse(const char *text, enum rf_gpu_spelling spelling, struct rf_gpus *gpus)
{
    struct rf_span rest = rf_span_of(text);
    struct rf_gpus entry, types[MOST_TYPES];
    uint32_t type_count = 0, typed = 0, untyped = 0;

    *gpus = (struct rf_gpus){0};
    while (rf_gpus_next(&rest, spelling, &entry)) {
        uint32_t i = 0;

        while (i < type_count && strcmp(types[i].type, entry.type) != 0)
            i++;
        if (!entry.named || (entry.type[0] && i == MOST_TYPES))
            return false;
        gpus->named = true;
        if (!entry.type[0]) {
            untyped = entry.count;
        } else {
            types[i] = entry; /* as in Slurm, a repeat replaces the earlier count */
            type_count += i == type_count;
        }
    }
    for (uint32_t i = 0; i < type_count; i++)
        typed += types[i].count;
    /* Slurm lists typed GPUs a second time in the untyped total. */
    gpus->count = rf_max(typed, untyped);
    gpus->mixed = type_count > 1;
    if (type_count == 1)
        memcpy(gpus->type, types[0].type, sizeof(gpus->type));
    return true;
}

bool rf_gpu_type_is_slice(const char *type)
{
    for (const char *at = type; (at = strstr(at, "g.")); at++) {
        size_t digits = strspn(at + strlen("g."), "0123456789");

        if (at > type && is_digits((struct rf_span){at - 1, 1}) && digits &&
            strncmp(at + strlen("g.") + digits, "gb", strlen("gb")) == 0)
            return true;
    }
    return false;
}

/* As in CUDA, the list ends at the first entry that is no id. */
static bool next_id(struct rf_span *rest, struct rf_span *id)
{
    if (!rf_span_next(rest, ",", id))
        return false;
    *id = rf_span_trim(*id);
    return id->length && id->at[0] != '-' && !rf_span_is(*id, "NoDevFiles");
}

uint32_t rf_visible_gpu_count(const char *ids)
{
    struct rf_span rest = rf_span_of(ids), id;
    uint32_t count = 0;

    while (next_id(&rest, &id))
        count++;
    return count;
}

struct rf_span rf_visible_gpu_range(const char *ids, uint32_t first, uint32_t count)
{
    struct rf_span rest = rf_span_of(ids), id;
    const char *start = NULL;

    for (uint32_t index = 0; next_id(&rest, &id); index++) {
        if (index == first)
            start = id.at;
        if (start && index + 1 == first + count)
            return (struct rf_span){start, (size_t)(id.at + id.length - start)};
    }
    return rf_span_of("");
}
