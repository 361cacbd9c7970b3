/* This asks sacctmgr for the limits of every QOS, and of the caller's associations. */
#pragma once

#include "planner/cluster/quota.h"

/* The caller frees both arrays. What sacctmgr does not show this user is left out. */
struct rf_accounting rf_accounting_ask(struct rf_span cluster_name);
