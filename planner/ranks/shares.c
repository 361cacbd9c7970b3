#include "planner/ranks/shares.h"

void rf_shares_divide(uint32_t units, struct rf_share *shares, uint32_t count)
{
    uint64_t beyond_first = 0;
    uint32_t spare = units - count;
    bool any_has_workers = false, scarce;

    for (uint32_t i = 0; i < count; i++) {
        beyond_first += shares[i].need - 1;
        any_has_workers |= shares[i].has_workers;
    }
    scarce = beyond_first > spare;
    for (uint32_t i = 0; i < count; i++) {
        uint64_t more = shares[i].need - 1;

        shares[i].given = 1 + (uint32_t)(scarce ? more * spare / beyond_first : more);
        units -= shares[i].given;
    }
    for (uint32_t i = 0; count > 0 && units > 0; i = (i + 1) % count) {
        if (scarce ? shares[i].given < shares[i].need : shares[i].has_workers || !any_has_workers) {
            shares[i].given++;
            units--;
        }
    }
}
