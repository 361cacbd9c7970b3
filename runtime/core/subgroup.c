/* This file makes groups from other groups, for a list of ranks or for an axis of a mesh. Both come
 * down to a split of the parent's communicator. */
#include <stdlib.h>

#include "agreement.h"
#include "checks.h"
#include "engine.h"
#include "launch.h"

static const struct call NEW_GROUP = {.kind = CALL_NEW_GROUP};

/* One of the groups of equal size that a call makes; `ranks` are the parent's. */
struct request {
    const char *name;
    const int *ranks;
    int size;
    uint64_t digest; /* of the arguments, which must be the same on every rank */
};

/* FNV-1a, a number at a time. */
static uint64_t digest_of(const int *numbers, int count, uint64_t kind)
{
    uint64_t digest = 0xcbf29ce484222325U ^ kind;

    for (int i = 0; i < count; i++)
        digest = (digest ^ (uint32_t)numbers[i]) * 0x100000001b3U;
    return digest;
}

static rankfit_group *create_child(rankfit_group *parent, const struct request *request, int rank)
{
    int *world_ranks = calloc(request->size, sizeof(*world_ranks));
    rankfit_group *child;

    if (!world_ranks)
        return NULL;
    for (int i = 0; i < request->size; i++)
        world_ranks[i] = parent->world_ranks[request->ranks[i]];
    child = group_create(parent->world, request->name, world_ranks, request->size, rank);
    free(world_ranks);
    return child;
}

static rankfit_status make_group(rankfit_group *parent, const struct request *request,
                                 rankfit_group **group)
{
    struct call call = {.kind = CALL_NEW_GROUP, .input_count = request->digest};
    struct placement placement = {
        .color = NO_COLOR,
        .size = request->size,
        .alone = request->size == 1 && parent->world->shortcuts,
    };
    rankfit_group *child = NULL;
    rankfit_status status;

    for (int i = 0; i < request->size; i++) {
        if (request->ranks[i] == parent->rank) {
            placement.color = request->ranks[0];
            placement.rank = i;
        }
    }
    /* This call is always compared: that is cheap beside a split, and shows that all ranks have
     * come to it. */
    status = agree_on_call(parent, &call);
    if (status)
        return status;
    if (placement.color != NO_COLOR && !(child = create_child(parent, request, placement.rank)))
        return engine_fail(parent, &call, set_error(RANKFIT_ERROR_MEMORY, "out of memory"));
    status = engine_split(parent, &placement, child);
    if (status)
        group_free(child);
    else
        *group = child;
    return status;
}

static rankfit_status check_members(const rankfit_group *parent, const int *ranks, int count)
{
    rankfit_status status = RANKFIT_OK;
    bool *seen;

    if (!ranks || count < 1)
        return set_error(RANKFIT_ERROR_ARGUMENT, "the list of ranks is empty; give at least one");
    seen = calloc(parent->size, sizeof(*seen));
    if (!seen)
        return set_error(RANKFIT_ERROR_MEMORY, "out of memory");
    for (int i = 0; !status && i < count; i++) {
        status = check_rank(parent, "member", ranks[i]);
        if (!status && seen[ranks[i]])
            status = set_error(RANKFIT_ERROR_ARGUMENT, "rank %d is in the list twice", ranks[i]);
        if (!status)
            seen[ranks[i]] = true;
    }
    free(seen);
    return status;
}

static rankfit_status begin(const rankfit_group *parent, rankfit_group **group)
{
    if (!group)
        return set_error(RANKFIT_ERROR_ARGUMENT, "`group` is NULL");
    *group = NULL;
    return check_usable(parent);
}

rankfit_status rankfit_subgroup(rankfit_group *parent, const int *ranks, int count,
                                const char *name, rankfit_group **group)
{
    rankfit_status status = begin(parent, group);

    if (!status)
        status = check_members(parent, ranks, count);
    if (!status) {
        struct request request = {name ? name : "subgroup", ranks, count,
                                  digest_of(ranks, count, 0)};

        status = make_group(parent, &request, group);
    }
    return conclude_call(parent, &NEW_GROUP, status);
}

rankfit_status rankfit_group_mesh(const rankfit_group *group, int tensor, int pipeline,
                                  struct rankfit_mesh *mesh)
{
    int tensor_size = tensor ? tensor : 1;
    int pipeline_size = pipeline ? pipeline : 1;
    rankfit_status status = RANKFIT_OK;

    if (!group)
        return check_usable(group);
    if (!mesh)
        return set_error(RANKFIT_ERROR_ARGUMENT, "rankfit_group_mesh: `mesh` is NULL");
    if (tensor == 0)
        status = read_number_variable("RANKFIT_TENSOR_PARALLEL", 1, MAX_WORLD_SIZE, &tensor_size,
                                      thread_failure());
    if (!status && pipeline == 0)
        status = read_number_variable("RANKFIT_PIPELINE_PARALLEL", 1, MAX_WORLD_SIZE,
                                      &pipeline_size, thread_failure());
    if (status)
        return status;
    if (tensor < 0 || pipeline < 0 ||
        !rankfit_mesh_init(mesh, group->size, tensor_size, pipeline_size))
        return set_error(RANKFIT_ERROR_ARGUMENT,
                         "tensor parallel %d x pipeline parallel %d does not divide the %d ranks "
                         "of %s; give positive sizes whose product does",
                         tensor_size, pipeline_size, group->size, group->label);
    return RANKFIT_OK;
}

static rankfit_status make_axis_group(rankfit_group *parent, const struct rankfit_mesh *mesh,
                                      rankfit_axis axis, rankfit_group **group)
{
    static const char *const NAMES[] = {"tensor", "data", "pipeline"};
    const int sizes[] = {(int)mesh->tensor, (int)mesh->data, (int)mesh->pipeline};
    const int strides[] = {1, sizes[0], sizes[0] * sizes[1]};
    int first = parent->rank - parent->rank / strides[axis] % sizes[axis] * strides[axis];
    int *ranks = calloc(sizes[axis], sizeof(*ranks));
    struct request request = {NAMES[axis], ranks, sizes[axis], digest_of(sizes, 3, 1U + axis)};
    rankfit_status status;

    if (!ranks)
        return set_error(RANKFIT_ERROR_MEMORY, "out of memory");
    for (int i = 0; i < request.size; i++)
        ranks[i] = first + i * strides[axis];
    status = make_group(parent, &request, group);
    free(ranks);
    return status;
}

static bool covers(const struct rankfit_mesh *mesh, const rankfit_group *group)
{
    struct rankfit_mesh fitted;

    return mesh && rankfit_mesh_init(&fitted, group->size, mesh->tensor, mesh->pipeline) &&
           fitted.data == mesh->data;
}

rankfit_status rankfit_axis_group(rankfit_group *parent, const struct rankfit_mesh *mesh,
                                  rankfit_axis axis, rankfit_group **group)
{
    rankfit_status status = begin(parent, group);

    if (!status && (unsigned)axis > RANKFIT_AXIS_PIPELINE)
        status = set_error(RANKFIT_ERROR_ARGUMENT, "%d is not a rankfit_axis", (int)axis);
    if (!status && !covers(mesh, parent))
        status = set_error(RANKFIT_ERROR_ARGUMENT,
                           "the mesh is not one of %d ranks; get it from rankfit_group_mesh()",
                           parent->size);
    if (!status)
        status = make_axis_group(parent, mesh, axis, group);
    return conclude_call(parent, &NEW_GROUP, status);
}
