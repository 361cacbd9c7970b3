/* Lists of epochs, in which one item may stand for several. A long training records its short
 * epochs together, and each rank draws the lines between them by its own clock. */
#pragma once

#include "lib/records/records.h"

/* Adds one rank's epochs, which it sorts, to those of its world. These stay in order and never
 * overlap: an item that lies across several of them is shared out by its number of epochs. */
void rf_world_add_epochs(struct rf_world_record *world, struct rf_epoch_record *epochs,
                         size_t count);

/* Merges neighbours until there are at most `most`, which is not 0, and returns the new count. */
size_t rf_epochs_merge(struct rf_epoch_record *epochs, size_t count, size_t most);
