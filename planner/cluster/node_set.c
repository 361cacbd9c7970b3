#include "planner/cluster/node_set.h"

#include <stdlib.h>
#include <string.h>

#include "lib/base/arithmetic.h"
#include "planner/request/nodelist.h"

struct list_reader {
    const struct rf_cluster *cluster;
    uint64_t *set;
    uint32_t next; /* the node after the last one found, which a range names next */
};

/* A name as a stem and the number at its end, which is empty if it has none. */
struct numbered {
    const char *name;
    const char *digits;
    uint32_t number;
};

int rf_node_names_compare(const char *a, const char *b)
{
    size_t left = strlen(a), right = strlen(b);

    return left == right ? strcmp(a, b) : RF_COMPARE(left, right);
}

uint32_t rf_node_set_count_shared(const struct rf_cluster *cluster, const uint64_t *a,
                                  const uint64_t *b)
{
    uint32_t count = 0;

    for (size_t i = 0; i < rf_node_set_words(cluster); i++)
        if (a[i] & b[i])
            count += (uint32_t)__builtin_popcountll(a[i] & b[i]);
    return count;
}

uint32_t rf_node_set_count_available(const struct rf_cluster *cluster, const uint64_t *a,
                                     const uint64_t *b)
{
    uint32_t count = 0;

    for (size_t i = 0; i < rf_node_set_words(cluster); i++)
        if (a[i] & b[i])
            count += (uint32_t)__builtin_popcountll(a[i] & b[i] & ~cluster->unavailable[i]);
    return count;
}

static int name_against_node(const void *name, const void *node)
{
    return rf_node_names_compare(name, *(const char *const *)node);
}

static void add_host(void *context, const char *host)
{
    struct list_reader *reader = context;
    const char **names = reader->cluster->node_names, **found = names + reader->next;

    if (reader->next == reader->cluster->node_count || strcmp(*found, host) != 0)
        found =
            bsearch(host, names, reader->cluster->node_count, sizeof(*names), name_against_node);
    if (!found)
        return;
    rf_node_set_add(reader->set, (uint32_t)(found - names));
    reader->next = (uint32_t)(found - names) + 1;
}

void rf_node_set_add_list(const struct rf_cluster *cluster, uint64_t *set, const char *list)
{
    rf_nodelist_each(list, add_host, &(struct list_reader){cluster, set, 0});
}

static struct numbered numbered_of(const char *name)
{
    const char *end = name + strlen(name);
    struct numbered node = {name, end, 0};

    for (uint32_t unit = 1; node.digits > name && end - node.digits < 9 && node.digits[-1] >= '0' &&
                            node.digits[-1] <= '9';
         unit *= 10)
        node.number += unit * (uint32_t)(*--node.digits - '0');
    return node;
}

static bool share_brackets(const struct numbered *a, const struct numbered *b)
{
    return *a->digits && *b->digits && a->digits - a->name == b->digits - b->name &&
           memcmp(a->name, b->name, (size_t)(a->digits - a->name)) == 0;
}

bool rf_node_names_are_consecutive(const char *a, const char *b)
{
    struct numbered last = numbered_of(a), next = numbered_of(b);

    return next.number == last.number + 1 && share_brackets(&last, &next) &&
           strlen(last.digits) == strlen(next.digits);
}

/* The first node from `node` on that is in the set, or with `ends_range` the first that does not
 * continue a range of it. The node count if there is none. */
static uint32_t find_next(const struct rf_cluster *cluster, const uint64_t *set, uint32_t node,
                          bool ends_range)
{
    for (; node < cluster->node_count; node = (node / 64 + 1) * 64) {
        uint64_t word = set[node / 64];

        word = (ends_range ? ~(word & cluster->consecutive[node / 64]) : word) >> node % 64;
        if (word)
            return node + (uint32_t)__builtin_ctzll(word);
    }
    return cluster->node_count;
}

void rf_node_set_write(const struct rf_cluster *cluster, const uint64_t *set, struct rf_text *text)
{
    uint32_t node = find_next(cluster, set, 0, false);
    bool is_open = false;

    while (node < cluster->node_count && !text->cut) {
        uint32_t end = find_next(cluster, set, node + 1, true);
        struct numbered first = numbered_of(cluster->node_names[node]);
        struct numbered last = numbered_of(cluster->node_names[end - 1]), next;
        bool stays_open;

        node = find_next(cluster, set, end, false);
        next = numbered_of(node < cluster->node_count ? cluster->node_names[node] : "");
        stays_open = share_brackets(&last, &next);
        if (!is_open) {
            is_open = stays_open || first.name != last.name;
            rf_text_add(text, "%.*s%s", (int)(first.digits - first.name), first.name,
                        is_open ? "[" : "");
        }
        rf_text_add(text, "%s%s%s%s%s", first.digits, first.name != last.name ? "-" : "",
                    first.name != last.name ? last.digits : "", is_open && !stays_open ? "]" : "",
                    next.name[0] ? "," : "");
        is_open = stays_open;
    }
}

static int name_against_group(const void *name, const void *group)
{
    return rf_span_compare(*(const struct rf_span *)name,
                           rf_span_of(((const struct rf_node_group *)group)->name));
}

const struct rf_node_group *rf_node_group_find(const struct rf_node_group *groups, uint32_t count,
                                               struct rf_span name)
{
    return count ? bsearch(&name, groups, count, sizeof(*groups), name_against_group) : NULL;
}
