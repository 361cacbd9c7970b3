#include "planner/request/nodelist.h"

#include <string.h>

enum {
    MOST_HOSTS = 1 << 24
};

struct range {
    uint32_t first;
    uint32_t count;
    int width; /* leading zeros are part of the name */
};

static bool read_range(struct rf_span text, struct range *range)
{
    struct rf_span low = text;
    uint32_t last;

    rf_span_next(&text, "-", &low);
    if (low.length > 16 || !rf_span_to_count(low, INT32_MAX, &range->first) ||
        !rf_span_to_count(text.at ? text : low, INT32_MAX, &last) || last < range->first)
        return false;
    range->count = last - range->first + 1;
    range->width = (int)low.length;
    return true;
}

/* The numbers between one pair of brackets; 0 if malformed. */
static uint64_t count_ranges(struct rf_span ranges)
{
    struct rf_span item;
    struct range range;
    uint64_t count = 0;

    while (rf_span_next(&ranges, ",", &item)) {
        if (!read_range(item, &range) || (count += range.count) > MOST_HOSTS)
            return 0;
    }
    return count;
}

/* Splits at the commas outside brackets. */
static bool next_pattern(struct rf_span *rest, struct rf_span *pattern)
{
    bool inside = false;
    size_t length = 0;

    if (rest->length == 0)
        return false;
    for (; length < rest->length && (inside || rest->at[length] != ','); length++)
        inside = rest->at[length] == '[' || (inside && rest->at[length] != ']');
    *pattern = (struct rf_span){rest->at, length};
    *rest = (struct rf_span){rest->at + length, rest->length - length};
    rf_span_skip(rest, ",");
    return true;
}

static uint64_t count_pattern(struct rf_span pattern)
{
    uint64_t count = pattern.length > 0;
    struct rf_span literal, ranges;

    while (rf_span_next(&pattern, "[", &literal)) {
        if (memchr(literal.at, ']', literal.length))
            return 0;
        if (!rf_span_next(&pattern, "]", &ranges))
            break;
        count *= count_ranges(ranges);
        if (!pattern.at || count > MOST_HOSTS)
            return 0;
    }
    return count;
}

uint32_t rf_nodelist_count(const char *list)
{
    struct rf_span rest = rf_span_of(list), pattern;
    uint64_t total = 0;

    while (next_pattern(&rest, &pattern)) {
        uint64_t count = count_pattern(pattern);

        if (count == 0 || (total += count) > MOST_HOSTS)
            return 0;
    }
    return (uint32_t)total;
}

static void write_number(struct rf_span ranges, uint64_t index, struct rf_text *host)
{
    struct rf_span item;
    struct range range;

    while (rf_span_next(&ranges, ",", &item) && read_range(item, &range)) {
        if (index < range.count) {
            rf_text_add(host, "%0*u", range.width, range.first + (uint32_t)index);
            return;
        }
        index -= range.count;
    }
}

/* The last pair of brackets varies fastest. */
static void write_host(struct rf_span pattern, uint64_t count, uint64_t index, struct rf_text *host)
{
    struct rf_span literal, ranges;

    while (rf_span_next(&pattern, "[", &literal)) {
        uint64_t numbers;

        rf_text_add(host, "%.*s", (int)literal.length, literal.at);
        if (!rf_span_next(&pattern, "]", &ranges))
            return;
        numbers = count_ranges(ranges);
        if (numbers == 0 || count < numbers)
            return;
        count /= numbers;
        write_number(ranges, index / count, host);
        index %= count;
    }
}

bool rf_nodelist_host(const char *list, uint32_t index, char host[RF_HOST_SIZE])
{
    struct rf_span rest = rf_span_of(list), pattern;
    struct rf_text text = rf_text_in(host, RF_HOST_SIZE);

    while (next_pattern(&rest, &pattern)) {
        uint64_t count = count_pattern(pattern);

        if (count == 0)
            return false;
        if (index < count) {
            write_host(pattern, count, index, &text);
            return !text.cut;
        }
        index -= (uint32_t)count;
    }
    return false;
}

/* `host` holds what stands before `pattern`. Each level adds to it, which bounds the depth. */
/* NOLINTNEXTLINE(misc-no-recursion) */
static void expand(struct rf_span pattern, struct rf_text host,
                   void (*visit)(void *context, const char *host), void *context)
{
    struct rf_span literal = pattern, ranges, item;
    struct range range;

    rf_span_next(&pattern, "[", &literal);
    if (literal.length)
        rf_text_add(&host, "%.*s", (int)literal.length, literal.at);
    if (host.cut)
        return;
    if (!rf_span_next(&pattern, "]", &ranges)) {
        visit(context, host.data);
        return;
    }
    while (rf_span_next(&ranges, ",", &item) && read_range(item, &range)) {
        for (uint32_t i = 0; i < range.count; i++) {
            struct rf_text numbered = host;

            rf_text_add(&numbered, "%0*u", range.width, range.first + i);
            expand(pattern, numbered, visit, context);
        }
    }
}

void rf_nodelist_each(const char *list, void (*visit)(void *context, const char *host),
                      void *context)
{
    struct rf_span rest = rf_span_of(rf_nodelist_count(list) ? list : NULL), pattern;
    char host[RF_HOST_SIZE];

    while (next_pattern(&rest, &pattern))
        expand(pattern, rf_text_in(host, sizeof(host)), visit, context);
}

bool rf_counts_per_node(const char *text, uint32_t *counts, uint32_t nodes)
{
    struct rf_span rest = rf_span_of(text), item, number;
    uint32_t filled = 0;

    while (rf_span_next(&rest, ",", &item)) {
        uint32_t count, repeats = 1;

        if (!rf_span_next(&item, "(", &number) || !rf_span_to_count(number, UINT16_MAX, &count))
            return false;
        if (item.at && !(rf_span_skip(&item, "x") && rf_span_next(&item, ")", &number) &&
                         rf_span_is(item, "") && rf_span_to_count(number, nodes, &repeats)))
            return false;
        if (repeats > nodes - filled)
            return false;
        while (repeats--)
            counts[filled++] = count;
    }
    return filled == nodes;
}
