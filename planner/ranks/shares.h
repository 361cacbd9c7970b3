/* This decides how many of a node's cores each rank gets. Which cores they are is for
 * lib/node/binding.h, which knows the machine. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct rf_share {
    uint32_t need; /* at least 1 */
    bool has_workers;
    uint32_t given;
};

/* Gives out all `units`, of which there are at least `count`: by need, spares to the loaders. */
void rf_shares_divide(uint32_t units, struct rf_share *shares, uint32_t count);
