#include "one_value.h"

#include "agreement.h"
#include "checks.h"
#include "memory.h"
#include "staging.h"

rankfit_status prepare_one(rankfit_group *group, void *value, rankfit_dtype dtype, rankfit_op op,
                           rankfit_stream stream, struct call *call)
{
    rankfit_status status = check_usable(group);

    *call = (struct call){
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
    if (!status)
        status = memory_check_stream(memory_of(group), stream);
    return status ? status : check_call(group, call);
}

rankfit_status all_reduce_one(rankfit_group *group, void *value, rankfit_dtype dtype, rankfit_op op,
                              rankfit_stream stream)
{
    struct call call;
    rankfit_status status = prepare_one(group, value, dtype, op, stream, &call);

    if (!status && !group->alone)
        status = run_on_host_buffers(group, &call);
    return conclude_call(group, &call, status);
}
