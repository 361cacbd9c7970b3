#include "planner/gpus.h"

#include <string.h>

#include "planner/arithmetic.h"

enum {
    LARGEST_COUNT = 1000000
};

const char *const rf_visible_gpu_variables[] = {"CUDA_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES",
                                                "GPU_DEVICE_ORDINAL", NULL};

/* An entry may end in a remark with commas of its own: gpu:4(IDX:0,2-4). */
static bool next_entry(struct rf_span *rest, struct rf_span *entry)
{
    struct rf_span remark;

    if (!rf_span_next(rest, ",;(", entry))
        return false;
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

/* What follows "gpu": nothing, a count, a type, or a type and a count. */
static bool read_type_and_count(struct rf_span fields, struct rf_gpus *entry)
{
    struct rf_span field;

    entry->count = 1;
    while (rf_span_next(&fields, ":=", &field)) {
        bool last = !fields.at;

        if (last && is_digits(field))
            return rf_span_to_count(field, LARGEST_COUNT, &entry->count);
        if (rf_span_is(field, "no_consume"))
            continue;
        if (entry->type[0] || field.length == 0 || field.at[0] == '-' ||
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
    struct rf_gpus entry;
    uint32_t typed = 0, untyped = 0;

    *gpus = (struct rf_gpus){0};
    while (rf_gpus_next(&rest, spelling, &entry)) {
        if (!entry.named || typed > LARGEST_COUNT)
            return false;
        gpus->named = true;
        if (!entry.type[0]) {
            untyped = entry.count;
        } else if (strcmp(entry.type, gpus->type) != 0) { /* a repeat is the same GPUs again */
            gpus->mixed |= gpus->type[0] != '\0';
            memcpy(gpus->type, entry.type, sizeof(gpus->type));
            typed += entry.count;
        }
    }
    /* Slurm lists typed GPUs a second time in the untyped total. */
    gpus->count = rf_max(typed, untyped);
    if (gpus->mixed)
        gpus->type[0] = '\0';
    return true;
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
