#include "plugin/job_submit/slurm_limits.h"

#include <slurm/slurmdb.h>
#include <stdlib.h>
#include <string.h>

#include "lib/base/arithmetic.h"

struct reader {
    struct rf_accounting *accounting;
    uint32_t *qos_ids;             /* in the order of its QOS */
    uint32_t places[RF_RESOURCES]; /* in Slurm's arrays of limits; UINT32_MAX if not tracked */
};

static void read_quota(const struct reader *reader, const uint64_t *const kinds[RF_QUOTA_KINDS],
                       struct rf_quota *quota)
{
    rf_quota_clear(quota);
    for (int kind = 0; kind < RF_QUOTA_KINDS; kind++)
        for (int resource = 0; kinds[kind] && resource < RF_RESOURCES; resource++)
            if (reader->places[resource] != UINT32_MAX)
                quota->most[kind][resource] = rf_saturate(kinds[kind][reader->places[resource]]);
}

static void add_qos(struct reader *reader, void *item)
{
    const slurmdb_qos_rec_t *given = item;
    struct rf_qos *qos = &reader->accounting->qos[reader->accounting->qos_count];

    reader->qos_ids[reader->accounting->qos_count++] = given->id;
    rf_span_copy(rf_span_of(given->name), qos->name, sizeof(qos->name));
    qos->overrides_partition_qos = given->flags & QOS_FLAG_OVER_PART_QOS;
    qos->overrides_max_nodes = given->flags & QOS_FLAG_PART_MAX_NODE;
    qos->overrides_min_nodes = given->flags & QOS_FLAG_PART_MIN_NODE;
    read_quota(reader,
               (const uint64_t *const[]){given->max_tres_pn_ctld, given->max_tres_pj_ctld,
                                         given->max_tres_pu_ctld, given->max_tres_pa_ctld,
                                         given->grp_tres_ctld},
               &qos->quota);
}

static void read_each(struct reader *reader, void *list,
                      void (*read_item)(struct reader *reader, void *item))
{
    void *items = list ? slurm_list_iterator_create(list) : NULL, *item;

    while (items && (item = slurm_list_next(items)))
        read_item(reader, item);
    if (items)
        slurm_list_iterator_destroy(items);
}

static uint32_t count_of(void *list)
{
    return list ? (uint32_t)slurm_list_count(list) : 0;
}

/* Without a default, a job gets the only QOS that its association allows. */
static uint32_t default_qos_id(const slurmdb_assoc_rec_t *association)
{
    uint32_t id = association->def_qos_id == NO_VAL ? 0 : association->def_qos_id;
    void *ids;

    if (id || count_of(association->qos_list) != 1)
        return id;
    ids = slurm_list_iterator_create(association->qos_list);
    rf_span_to_count(rf_span_of(slurm_list_next(ids)), UINT32_MAX, &id);
    slurm_list_iterator_destroy(ids);
    return id;
}

static void add_association(struct reader *reader, void *item)
{
    const slurmdb_assoc_rec_t *given = item;
    struct rf_accounting *accounting = reader->accounting;
    struct rf_association *association = &accounting->associations[accounting->association_count];
    uint32_t qos_id = default_qos_id(given);

    if (!given->user)
        return;
    accounting->association_count++;
    association->user = given->uid;
    association->is_default = given->is_def == 1;
    rf_span_copy(rf_span_of(given->acct), association->account, sizeof(association->account));
    rf_span_copy(rf_span_of(given->partition), association->partition,
                 sizeof(association->partition));
    for (uint32_t i = 0; i < accounting->qos_count; i++)
        if (reader->qos_ids[i] == qos_id)
            memcpy(association->qos, accounting->qos[i].name, sizeof(association->qos));
    read_quota(reader,
               (const uint64_t *const[]){given->max_tres_pn_ctld, given->max_tres_ctld, NULL, NULL,
                                         given->grp_tres_ctld},
               &association->quota);
}

bool rf_accounting_load(struct rf_accounting *accounting)
{
    assoc_mgr_info_request_msg_t request = {.flags = ASSOC_MGR_INFO_FLAG_ASSOC |
                                                     ASSOC_MGR_INFO_FLAG_QOS};
    struct reader reader = {.accounting = accounting};
    assoc_mgr_info_msg_t *answer = NULL;
    bool has_room;

    if (slurm_load_assoc_mgr_info(&request, &answer) != SLURM_SUCCESS || !answer)
        return false;
    memset(reader.places, 0xff, sizeof(reader.places));
    for (uint32_t place = 0, resource; place < answer->tres_cnt; place++)
        if (rf_span_to_choice(rf_span_of(answer->tres_names[place]), RF_RESOURCE_NAMES, &resource))
            reader.places[resource] = place;
    reader.qos_ids = calloc(count_of(answer->qos_list) + 1, sizeof(*reader.qos_ids));
    accounting->qos = calloc(count_of(answer->qos_list) + 1, sizeof(*accounting->qos));
    accounting->associations =
        calloc(count_of(answer->assoc_list) + 1, sizeof(*accounting->associations));
    has_room = reader.qos_ids && accounting->qos && accounting->associations;
    if (has_room) {
        read_each(&reader, answer->qos_list, add_qos);
        read_each(&reader, answer->assoc_list, add_association);
    }
    free(reader.qos_ids);
    slurm_free_assoc_mgr_info_msg(answer);
    return has_room;
}
