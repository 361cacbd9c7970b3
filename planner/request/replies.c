#include "planner/request/replies.h"

static const struct rf_count_field search_size_fields[] = {
    {"gpus", offsetof(struct rf_search_size, gpus), 0, 0, UINT32_MAX},
    {"workers", offsetof(struct rf_search_size, workers), RF_UNSET, 0, RF_MAX_WORKERS},
    {"origin", offsetof(struct rf_search_size, origin), RF_ORIGIN_DEFAULT, 0, RF_ORIGIN_AUTO},
    {"loader_mode", offsetof(struct rf_search_size, loader_mode), RF_UNSET, 0, RF_LOADER_KEEP},
    {"neighbours", offsetof(struct rf_search_size, neighbours), 0, 0, RF_MAX_PER_GPU - 1},
    {0},
};

static const struct rf_count_field learned_fields[] = {
    {"workers", offsetof(struct rf_learned, workers), RF_UNSET, 0, UINT32_MAX},
    {"job", offsetof(struct rf_learned, job), 0, 0, RF_UNSET - 1},
    {0},
};

static const struct rf_count_field needs_fields[] = {
    {"cpus", offsetof(struct rf_job_size, cpus), 0, 0, UINT32_MAX},
    {"gpus", offsetof(struct rf_job_size, gpus), 0, 0, UINT32_MAX},
    {0},
};

const struct rf_format rf_search_size_format = {"rankfit-search:" RF_PROTOCOL_VERSION,
                                                search_size_fields, NULL};
const struct rf_format rf_learned_format = {"rankfit-learned:" RF_PROTOCOL_VERSION, learned_fields,
                                            NULL};
const struct rf_format rf_needs_format = {"rankfit-needs:" RF_PROTOCOL_VERSION, needs_fields, NULL};

struct rf_message rf_reply_of(const struct rf_format *format, const void *object)
{
    struct rf_message reply;
    struct rf_text text = rf_text_in(reply.text, sizeof(reply.text));

    rf_encode(format, object, &text);
    return reply;
}
