#pragma once

#include "lib/search/controller.h"

/* Trains the first candidate to the second rung twice: unbroken, and through a checkpoint, a pause
 * and another world size. Prints what it finds, and returns the exit status. */
int rf_search_check(struct rf_controller *controller);
