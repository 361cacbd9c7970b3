#include "planner/cluster/node_choice.h"

#include <stdlib.h>
#include <string.h>

#include "lib/base/arithmetic.h"
#include "planner/cluster/node_set.h"
#include "planner/request/nodelist.h"

enum {
    MOST_DEPTH = 3, /* of brackets and parentheses; Slurm has one pair of each */
    SETS = 3 + MOST_DEPTH + 1
};

struct reader {
    const struct rf_cluster *cluster;
    struct rf_node_choice *choice;
    size_t words;
};

static void fill(const struct reader *reader, uint64_t *set, bool value)
{
    memset(set, value ? 0xff : 0, reader->words * sizeof(*set));
}

static void join(const struct reader *reader, uint64_t *set, const uint64_t *other, bool either)
{
    for (size_t i = 0; i < reader->words; i++)
        set[i] = either ? set[i] | other[i] : set[i] & other[i];
}

static void read_feature(const struct reader *reader, const char **at, uint64_t *set)
{
    const struct rf_cluster *cluster = reader->cluster;
    struct rf_span name = {*at, strcspn(*at, "&,|*[]()")};
    const struct rf_node_group *feature =
        rf_node_group_find(cluster->features, cluster->feature_count, name);

    *at += name.length;
    fill(reader, set, false);
    if (feature)
        join(reader, set, feature->nodes, true);
}

/* Slurm reads a constraint strictly from left to right. Each open bracket has a set for what it
 * holds so far, and the set after it takes the next term. */
static bool read_constraint(const struct reader *reader, const char *at, uint64_t *sets)
{
    bool either[MOST_DEPTH] = {false};
    uint32_t depth = 0;

    fill(reader, sets, true);
    for (;; at++) {
        uint64_t *term = sets + (depth + 1) * reader->words;

        if (*at == '(' || *at == '[') {
            if (++depth == MOST_DEPTH)
                return false;
            either[depth] = false;
            fill(reader, term, true);
            continue;
        }
        for (read_feature(reader, &at, term);; at++, depth--, term -= reader->words) {
            /* A count binds that many nodes, and leaves the job's others free. */
            if (*at == '*') {
                join(reader, reader->choice->wanted, term, true);
                fill(reader, term, true);
                at += 1 + strspn(at + 1, "0123456789");
            }
            join(reader, term - reader->words, term, either[depth]);
            if (depth == 0 || (*at != ')' && *at != ']'))
                break;
        }
        if (*at != '&' && *at != ',' && *at != '|')
            return !*at && depth == 0;
        either[depth] = *at == '|';
    }
}

static bool apply_constraint(const struct reader *reader, const char *constraint,
                             struct rf_message *error)
{
    if (strnlen(constraint, RF_MAX_OPTION_LENGTH) == RF_MAX_OPTION_LENGTH ||
        !read_constraint(reader, constraint, reader->choice->spare))
        return RF_FAIL(error, "cannot read --constraint=%.60s; write it as in 'a100&(ib|opa)'",
                       constraint);
    join(reader, reader->choice->allowed, reader->choice->spare, false);
    return true;
}

static bool apply_reservations(const struct reader *reader, const char *names,
                               struct rf_message *error)
{
    const struct rf_cluster *cluster = reader->cluster;
    struct rf_span rest = {names, strnlen(names, RF_MAX_OPTION_LENGTH)}, name;
    uint64_t *reserved = reader->choice->spare;

    fill(reader, reserved, false);
    while (rf_span_next(&rest, ",", &name)) {
        const struct rf_node_group *found =
            rf_node_group_find(cluster->reservations, cluster->reservation_count, name);

        if (!found)
            return RF_FAIL(error, "there is no reservation '%.*s'; see scontrol show reservation",
                           RF_SHOWN(name));
        if (found->cpus_per_node)
            rf_limit_tighten(&reader->choice->cpus_per_node,
                             (struct rf_limit){found->cpus_per_node, "reservation ", found->name});
        if (found->nodes)
            join(reader, reserved, found->nodes, true);
        else
            fill(reader, reserved, true);
    }
    join(reader, reader->choice->allowed, reserved, false);
    return true;
}

static bool read_list(const struct reader *reader, const char *flag, const char *list,
                      uint64_t *set, struct rf_message *error)
{
    if (strnlen(list, RF_MAX_NODE_LIST) == RF_MAX_NODE_LIST ||
        rf_nodelist_count(list) > RF_MAX_LISTED_NODES)
        return RF_FAIL(error, "--%s has more than %d nodes or characters; use --constraint", flag,
                       RF_MAX_LISTED_NODES);
    fill(reader, set, false);
    rf_node_set_add_list(reader->cluster, set, list);
    return true;
}

static bool apply_lists(const struct reader *reader, const struct rf_job_flags *flags,
                        struct rf_message *error)
{
    struct rf_node_choice *choice = reader->choice;

    if (flags->excluded_nodes) {
        if (!read_list(reader, "exclude", flags->excluded_nodes, choice->spare, error))
            return false;
        for (size_t i = 0; i < reader->words; i++)
            choice->allowed[i] &= ~choice->spare[i];
    }
    if (!flags->listed_nodes)
        return true;
    if (!read_list(reader, "nodelist", flags->listed_nodes, choice->listed, error))
        return false;
    /* From Slurm 23.02, a job may list more nodes than it takes, and gets some of them. */
    if (flags->max_nodes && flags->max_nodes < rf_nodelist_count(flags->listed_nodes)) {
        join(reader, choice->allowed, choice->listed, false);
        fill(reader, choice->listed, false);
    }
    return true;
}

bool rf_node_choice_make(const struct rf_cluster *cluster, const struct rf_job_flags *flags,
                         struct rf_node_choice *choice, struct rf_message *error)
{
    struct reader reader = {cluster, choice, rf_node_set_words(cluster)};

    *choice = (struct rf_node_choice){.cpus_per_node = RF_NO_LIMIT};
    error->text[0] = '\0';
    if (cluster->is_described ||
        !(flags->constraint || flags->excluded_nodes || flags->listed_nodes || flags->reservations))
        return true;
    choice->allowed = calloc(SETS * reader.words, sizeof(uint64_t));
    if (!choice->allowed)
        return false;
    choice->listed = choice->allowed + reader.words;
    choice->wanted = choice->listed + reader.words;
    choice->spare = choice->wanted + reader.words;
    fill(&reader, choice->allowed, true);
    return (!flags->constraint || apply_constraint(&reader, flags->constraint, error)) &&
           (!flags->reservations || apply_reservations(&reader, flags->reservations, error)) &&
           apply_lists(&reader, flags, error);
}

void rf_node_choice_clear(struct rf_node_choice *choice)
{
    free(choice->allowed);
}

void rf_node_choice_write_flags(const struct rf_job_flags *flags, struct rf_text *text)
{
    const char *const given[][2] = {{flags->constraint, "--constraint"},
                                    {flags->listed_nodes, "--nodelist"},
                                    {flags->excluded_nodes, "--exclude"},
                                    {flags->reservations, "--reservation"}};
    size_t start = text->length;

    for (size_t i = 0; i < RF_COUNT_OF(given); i++)
        if (given[i][0])
            rf_text_add(text, "%s%s", text->length > start ? " and " : "", given[i][1]);
}
