#include "lib/launch/world_result.h"

#include <string.h>
#include <sys/wait.h>

struct rf_message rf_world_result_describe(const struct rf_world_result *result)
{
    struct rf_message clause;
    struct rf_text text = rf_text_in(clause.text, sizeof(clause.text));
    int number = WTERMSIG(result->status);

    if (result->lost_nodes[0]) {
        rf_message_set(&clause, "it lost the node %s", result->lost_nodes);
        return clause;
    }
    if (result->starter)
        rf_text_add(&text, "%s", result->starter);
    else if (result->ranks[0])
        rf_text_add(&text, "ranks %s", result->ranks);
    else if (result->has_rank)
        rf_text_add(&text, "rank %u", result->rank);
    else
        return result->start_error;
    if (result->slurm_saw_memory_kill)
        rf_text_add(&text, " ended (Out Of Memory)");
    else if (WIFEXITED(result->status))
        rf_text_add(&text, " exited with status %d", WEXITSTATUS(result->status));
    else if (result->is_step && !result->starter)
        rf_text_add(&text, " ended (%s)", strsignal(number));
    else
        rf_text_add(&text, " was ended by signal %d (%s)", number, strsignal(number));
    return clause;
}
