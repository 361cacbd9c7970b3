#include "lib/node/rendezvous.h"

#include <errno.h>
#include <fcntl.h>
#include <netinet/in.h>
#include <stdio.h>
#include <string.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "lib/base/read_file.h"

/* A prime, so that job ids walk through every pair of ports before one repeats. */
enum {
    PAIRS_PER_JOB = 61
};

static int latest_lock = -1;

struct rf_port_range rf_ephemeral_ports(void)
{
    struct rf_port_range range;
    char line[32];

    rf_read_start("/proc/sys/net/ipv4/ip_local_port_range", RF_REGULAR_FILE, line, sizeof(line));
    if (sscanf(line, "%u %u", &range.first, &range.last) == 2)
        return range;
    return (struct rf_port_range){32768, 60999}; /* the kernel's default */
}

static bool is_free(uint32_t port)
{
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_port = htons((uint16_t)port)};
    int tester = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0), reuse = 1;
    bool bound;

    if (tester < 0)
        return false;
    setsockopt(tester, SOL_SOCKET, SO_REUSEADDR, &reuse, sizeof(reuse));
    bound = bind(tester, (struct sockaddr *)&address, sizeof(address)) == 0;
    close(tester);
    return bound;
}

/* Ranks take seconds to bind their port. An abstract socket holds it meanwhile, and the kernel
 * lets go of that however this process ends. */
static bool claim(uint32_t port)
{
    struct sockaddr_un name = {.sun_family = AF_UNIX};
    int lock = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);

    if (lock < 0)
        return false;
    snprintf(name.sun_path + 1, sizeof(name.sun_path) - 1, "rankfit-port-%u", port);
    if (bind(lock, (struct sockaddr *)&name, sizeof(name)) == 0 && is_free(port) &&
        is_free(port + 1)) {
        latest_lock = lock;
        return true;
    }
    close(lock);
    return false;
}

static uint32_t find_port(struct rf_port_range ports, uint64_t start, struct rf_port_range avoided)
{
    uint32_t first = ports.first + ports.first % 2, pairs = (ports.last + 1 - first) / 2;

    for (uint32_t tried = 0; tried < pairs; tried++) {
        uint32_t port = first + 2 * (uint32_t)((start + tried) % pairs);

        if ((port + 1 < avoided.first || port > avoided.last) && claim(port))
            return port;
    }
    return 0;
}

bool rf_rendezvous_name(uint32_t job_id, uint32_t step, struct rf_launch *launch,
                        struct rf_message *error)
{
    struct rf_text run_id = rf_text_in(launch->run_id, sizeof(launch->run_id));
    unsigned long long random[2];

    if (getentropy(random, sizeof(random)) != 0)
        return RF_FAIL(error, "the kernel gave no random bytes: %s", strerror(errno));
    rf_text_add(&run_id, "rankfit-");
    if (job_id)
        rf_text_add(&run_id, "%u.%u-", job_id, step);
    rf_text_add(&run_id, "%016llx%016llx", random[0], random[1]);
    return true;
}

bool rf_rendezvous_reserve(struct rf_port_range ports, uint32_t job_id, uint32_t step,
                           struct rf_launch *launch, struct rf_message *error)
{
    uint64_t start = (uint64_t)job_id * PAIRS_PER_JOB + step;

    if (!rf_rendezvous_name(job_id, step, launch, error))
        return false;
    if (!job_id && getentropy(&start, sizeof(start)) == 0)
        start /= 2;
    launch->port = find_port(ports, start, rf_ephemeral_ports());
    if (!launch->port) /* some sites make every port ephemeral */
        launch->port = find_port(ports, start, (struct rf_port_range){0, 0});
    if (!launch->port && errno == EMFILE)
        return RF_FAIL(error, "too many files are open to hold a port for each world; "
                              "raise the limit with ulimit -n");
    return launch->port ||
           RF_FAIL(error, "no two ports from %u to %u are free; widen PortRange in rankfit.conf",
                   ports.first, ports.last);
}

void rf_rendezvous_hold_through_exec(void)
{
    fcntl(latest_lock, F_SETFD, 0);
}
