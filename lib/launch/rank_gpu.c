#include "lib/launch/rank_gpu.h"

#include <stdlib.h>

#include "planner/request/gpus.h"

#define STEP_GPUS "SLURM_STEP_GPUS"

bool rf_gpu_is_among(struct rf_span gpu, const char *list)
{
    struct rf_message name = rf_message_of("%.*s", (int)gpu.length, gpu.at);

    for (struct rf_span rest = rf_span_of(list), each;
         gpu.length && rf_span_next(&rest, ",", &each);)
        if (rf_span_is(each, name.text))
            return true;
    return false;
}

static void keep_ids(const char *variable, uint64_t kept)
{
    struct rf_text ids = RF_TEXT(RF_MAX_OPTION_LENGTH);

    for (uint32_t i = 0; i < RF_MAX_GPUS_PER_NODE; i++) {
        struct rf_span id = rf_visible_gpu_range(getenv(variable), i, 1);

        if (kept >> i & 1 && id.length)
            rf_text_add(&ids, "%s%.*s", ids.length ? "," : "", (int)id.length, id.at);
    }
    if (ids.length)
        setenv(variable, ids.data, 1);
}

void rf_rank_keep_gpus(uint64_t kept)
{
    for (const char *const *variable = rf_visible_gpu_variables; *variable; variable++)
        keep_ids(*variable, kept);
    keep_ids(STEP_GPUS, kept);
}

void rf_rank_avoid_gpus(uint32_t count)
{
    const char *avoided = getenv(RF_AVOIDED_GPUS_VARIABLE);
    uint64_t kept = 0;

    if (!avoided)
        return;
    for (uint32_t i = 0; count && i < RF_MAX_GPUS_PER_NODE; i++) {
        if (!rf_gpu_is_among(rf_span_of(rf_rank_gpu_name(true, i).text), avoided)) {
            kept |= UINT64_C(1) << i;
            count--;
        }
    }
    rf_rank_keep_gpus(kept);
    unsetenv(RF_AVOIDED_GPUS_VARIABLE);
}

struct rf_message rf_rank_gpu_name(bool is_step, uint32_t local_rank)
{
    const char *node = is_step ? getenv("SLURMD_NODENAME") : NULL;
    const char *ids = node ? getenv(STEP_GPUS) : NULL;
    struct rf_span id;

    for (const char *const *variable = rf_visible_gpu_variables; !node && !ids && *variable;
         variable++)
        ids = getenv(*variable);
    id = rf_visible_gpu_range(ids, local_rank, 1);
    return id.length
               ? rf_message_of("%s%s%.*s", node ? node : "", node ? ":" : "", (int)id.length, id.at)
               : (struct rf_message){""};
}
