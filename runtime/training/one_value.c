#include "one_value.h"

#include "agreement.h"
#include "checks.h"
#include "memory.h"

rankfit_status all_reduce_one(rankfit_group *group, void *value, rankfit_dtype dtype, rankfit_op op,
                              rankfit_stream stream)
{
    const struct call call = {
        .kind = CALL_ALL_REDUCE,
        .dtype = dtype,
        .op = op,
        .to = NO_RANK,
        .from = NO_RANK,
        .input = value,
        .output = value,
        .input_count = 1,
        .output_count = 1,
        .stream = stream,
    };
    rankfit_status status = check_usable(group);

    if (!status)
        status = memory_check_stream(memory_of(group), stream);
    if (!status)
        status = check_call(group, &call);
    if (!status && !group->alone)
        status = run_on_host_buffers(group, &call);
    return conclude_call(group, &call, status);
}
