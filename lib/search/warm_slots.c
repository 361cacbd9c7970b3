#include "lib/search/warm_slots.h"

#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/socket.h>
#include <unistd.h>

#include "lib/base/allocate.h"
#include "lib/base/child.h"
#include "lib/launch/kept_world.h"
#include "lib/launch/snapshot.h"

struct next_try {
    uint32_t candidate, rung;
};

static struct {
    struct rf_slot *slots;
    size_t count;
    int bell;
    bool has_news;
    bool has_worked, has_failed; /* A script that cannot start warm is not asked again. */
} warm = {.bell = -1};

static bool may_be_warm(const struct rf_attempt *attempt)
{
    const struct rf_definition *definition = rf_pool.search->definition;

    return definition->starts_warm && !rf_pool.search->is_check &&
           (warm.has_worked || !warm.has_failed) && !attempt->crashes && !attempt->losses &&
           !attempt->alone_size && rf_snapshot_suits(definition->command.items);
}

static uint32_t size_of(const struct rf_slot *slot)
{
    return slot->placed.node_count * slot->placed.ranks_per_node;
}

static void forget(struct rf_slot *slot)
{
    free(slot->placed.nodes);
    free(slot->gpus);
    free(slot->avoided);
}

static bool suits(const struct rf_slot *kept, const struct rf_slot *slot, const char *avoided)
{
    return size_of(kept) == slot->attempt->world_size &&
           rf_span_is(rf_span_of(kept->avoided), avoided ? avoided : "") &&
           (!size_of(slot) || (rf_slots_share_node(kept, slot) && kept->place == slot->place));
}

bool rf_warm_take(struct rf_slot *slot)
{
    char *avoided = rf_health_list(rf_pool.search, RF_GPU_SET_ASIDE);
    struct rf_slot *found = NULL, own = *slot;

    for (size_t i = 0; !found && may_be_warm(slot->attempt) && i < warm.count; i++)
        if (suits(&warm.slots[i], slot, avoided))
            found = &warm.slots[i];
    free(avoided);
    if (!found)
        return false;
    *slot = *found;
    *found = warm.slots[--warm.count];
    slot->attempt = own.attempt;
    slot->starting = own.starting;
    slot->serial = own.serial;
    slot->is_dismissed = false;
    for (uint32_t piece = 0; !size_of(&own) && piece < slot->placed.node_count; piece++)
        rf_pool.free[slot->placed.nodes[piece]] -= slot->held;
    forget(&own);
    return true;
}

void rf_warm_end(const struct rf_slot *slot)
{
    size_t kept = 0;

    for (size_t i = 0; i < warm.count; i++)
        if (!slot || rf_slots_share_node(slot, &warm.slots[i]))
            shutdown(warm.slots[i].link, SHUT_RDWR);
    for (size_t i = 0; i < warm.count; i++) {
        struct rf_slot *each = &warm.slots[i];

        if (slot && !rf_slots_share_node(slot, each)) {
            warm.slots[kept++] = *each;
            continue;
        }
        rf_child_wait(each->pid);
        close(each->link);
        forget(each);
    }
    warm.count = kept;
}

bool rf_warm_start(struct rf_slot *slot)
{
    struct next_try next = {slot->attempt->candidate, slot->attempt->rung};
    int ends[2] = {0};

    if (slot->link && send(slot->link, &next, sizeof(next), MSG_NOSIGNAL) == sizeof(next))
        return true;
    if (slot->link)
        close(slot->link);
    if (may_be_warm(slot->attempt) && warm.bell < 0)
        warm.bell = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (may_be_warm(slot->attempt) && warm.bell >= 0)
        socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends);
    slot->link = ends[0];
    slot->far_link = ends[1];
    return false;
}

/* The controller has saved the state with that attempt running. */
static bool run_next(struct next_try next, const struct rf_try_resources *resources)
{
    struct rf_outcome outcome;
    struct rf_search *search = rf_search_load(rf_pool.search->folder, &outcome.reason);
    bool saved;

    if (!search)
        return false;
    search->notify = rf_pool.search->notify;
    saved =
        rf_run_try(search, rf_attempt_of(search, next.candidate, next.rung), resources, &outcome);
    rf_search_destroy(search);
    return saved;
}

bool rf_warm_run(const struct rf_slot *slot, struct rf_try_resources resources)
{
    struct rf_kept_world kept = {0};
    struct rf_outcome outcome;
    struct next_try next;
    bool saved;

    /* The controller's ends must close with the controller. */
    for (size_t i = 0; i < warm.count; i++)
        close(warm.slots[i].link);
    for (const struct rf_slot *each = rf_pool.slots; each < rf_pool.slots_end; each++)
        if (each->link)
            close(each->link);
    resources.kept = slot->link ? &kept : NULL;
    saved = rf_run_try(rf_pool.search, slot->attempt, &resources, &outcome);
    resources.on_up = NULL;
    while (saved && kept.processes && send(slot->far_link, "", 1, MSG_NOSIGNAL) == 1 &&
           eventfd_write(warm.bell, 1) == 0 &&
           read(slot->far_link, &next, sizeof(next)) == sizeof(next))
        saved = run_next(next, &resources);
    rf_kept_world_end(&kept);
    return saved;
}

bool rf_warm_is_waiting(const struct rf_slot *slot)
{
    char byte;

    return slot->link && recv(slot->link, &byte, 1, MSG_DONTWAIT) == 1;
}

void rf_warm_keep(struct rf_slot *slot, bool is_waiting)
{
    if (is_waiting) {
        warm.has_worked = true;
        *RF_APPEND(warm.slots, warm.count) = *slot;
        slot->avoided = NULL;
        slot->gpus = NULL;
        slot->placed.nodes = memcpy(rf_allocate(slot->placed.node_count, sizeof(uint32_t)),
                                    slot->placed.nodes, slot->placed.node_count * sizeof(uint32_t));
    } else if (slot->link) {
        warm.has_failed |= slot->attempt->status == RF_ATTEMPT_DONE;
        close(slot->link);
    }
}

void rf_warm_count(struct rf_capacity *capacity)
{
    for (struct rf_size *size = capacity->sizes; size < capacity->sizes + capacity->size_count;
         size++) {
        for (size_t i = 0; i < warm.count; i++)
            size->warm += size_of(&warm.slots[i]) == size->world_size;
        for (const struct rf_slot *slot = rf_pool.slots; slot < rf_pool.slots_end; slot++)
            size->warm += slot->link && size_of(slot) == size->world_size;
    }
}

static void hear_bell(void *unused)
{
    (void)unused;
    warm.has_news = eventfd_read(warm.bell, &(eventfd_t){0}) == 0;
}

void rf_warm_watch(struct rf_loop *loop)
{
    rf_loop_add_reader(loop, (struct rf_reader){&warm.bell, hear_bell, NULL});
}

bool rf_warm_has_news(void)
{
    bool has_news = warm.has_news;

    warm.has_news = false;
    return has_news;
}
