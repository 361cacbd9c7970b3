#pragma once

#include "lib/records/records.h"

/* Finds out which allocations without an end are still running, and extends them to the present. */
void rf_records_ask_if_running(struct rf_records *records);
