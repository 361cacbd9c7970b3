#include "lib/launch/rank_event.h"

#include <stdio.h>
#include <string.h>

void rf_rank_event_send(int descriptor, const struct rf_rank_event *event)
{
    dprintf(descriptor, "%crankfit %u %u %u %u %u %u %s\n", RF_EVENT_MARK, event->type, event->rank,
            event->forwarder, event->step_id, event->status, event->memory_kill, event->text.text);
}

bool rf_rank_event_take(struct rf_span *line, struct rf_rank_event *event)
{
    uint32_t *const numbers[] = {
        &event->type,        &event->rank, &event->forwarder, &event->step_id, &event->status,
        &event->memory_kill, NULL};
    const char *mark = memrchr(line->at, RF_EVENT_MARK, line->length);
    struct rf_span rest, word;

    if (!mark)
        return false;
    rest = (struct rf_span){mark + 1, line->length - (size_t)(mark + 1 - line->at)};
    if (!rf_span_skip(&rest, "rankfit "))
        return false;
    for (uint32_t *const *number = numbers; *number; number++)
        if (!rf_span_next(&rest, " ", &word) || !rf_span_to_count(word, UINT32_MAX, *number))
            return false;
    rest = rf_span_trim(rest);
    rf_message_set(&event->text, "%.*s", (int)rest.length, rest.length ? rest.at : "");
    line->length = (size_t)(mark - line->at);
    return true;
}
