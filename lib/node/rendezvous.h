/* This chooses the port on which the ranks of a world meet, and the secret run id by which they
 * know each other. Several jobs may share a node, so no two worlds may get the same port. */
#pragma once

#include "planner/ranks/launch.h"
#include "planner/request/site.h"

/* Needs no name lookup, and works where a node cannot reach its own outside address. */
#define RF_ONE_NODE_ADDRESS "127.0.0.1"

/* Fills in `port` and `run_id`. The port is even, and it and the next, which is librankfit's, are
 * free on this machine and held against other rankfit processes until this one ends. The first
 * node may be another machine, so jobs with nearby ids are also kept apart by arithmetic.
 * Outside Slurm, `job_id` is 0. */
bool rf_rendezvous_reserve(struct rf_port_range ports, uint32_t job_id, uint32_t step,
                           struct rf_launch *launch, struct rf_message *error);
/* The program that this process becomes then holds the port that was reserved last. */
void rf_rendezvous_hold_through_exec(void);

/* The ports that the kernel hands to outgoing connections. */
struct rf_port_range rf_ephemeral_ports(void);
/* Gives a launch that has its port already a new run id. */
bool rf_rendezvous_name(uint32_t job_id, uint32_t step, struct rf_launch *launch,
                        struct rf_message *error);
