#include "plugin/protocol.h"

#define ANSWER(member) #member, offsetof(struct rf_answer, member)

static const struct rf_count_field counts[] = {
    {ANSWER(cpus_per_task), 0, 0, UINT32_MAX},
    {ANSWER(cpus_per_gpu), 0, 0, UINT32_MAX},
    {ANSWER(origin), RF_ORIGIN_DEFAULT, 0, RF_ORIGIN_AUTO},
    {ANSWER(should_retry), 0, 0, 1},
    {0},
};

static const struct rf_text_field texts[] = {
    {ANSWER(partitions), sizeof(((struct rf_answer *)0)->partitions)},
    {ANSWER(gpus_per_node), sizeof(((struct rf_answer *)0)->gpus_per_node)},
    {0},
};

const struct rf_format rf_answer_format = {RF_ANSWER_PREFIX RF_PROTOCOL_VERSION, counts, texts};
