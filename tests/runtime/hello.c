/* usage: hello [LIBRARY...]
 * Loads the libraries, joins the world that the environment describes, and says what it finds. */
#include <dlfcn.h>
#include <stdio.h>

#include <rankfit.h>

static rankfit_status greet(rankfit_group *world)
{
    int32_t number = rankfit_group_rank(world) + 1;
    struct rankfit_mesh mesh;
    void *buffer;
    rankfit_status status = rankfit_buffer_alloc(world, sizeof(number), &buffer);

    if (!status)
        status = rankfit_buffer_copy(world, buffer, &number, sizeof(number), NULL);
    if (!status)
        status =
            rankfit_all_reduce(world, buffer, buffer, 1, RANKFIT_INT32, RANKFIT_SUM, NULL, NULL);
    if (!status)
        status = rankfit_buffer_copy(world, &number, buffer, sizeof(number), NULL);
    if (!status)
        status = rankfit_group_mesh(world, 0, 0, &mesh);
    if (!status)
        printf("> rank %d of %d on %s device %d, mesh %ux%ux%u, sum %d\n",
               rankfit_group_rank(world), rankfit_group_size(world), rankfit_group_backend(world),
               rankfit_group_device(world), mesh.tensor, mesh.data, mesh.pipeline, number);
    rankfit_buffer_free(world, buffer);
    return status;
}

int main(int argc, char **argv)
{
    rankfit_group *world;
    rankfit_status status;

    for (int i = 1; i < argc; i++) {
        if (!dlopen(argv[i], RTLD_NOW | RTLD_LOCAL)) {
            fprintf(stderr, "hello: %s\n", dlerror());
            return 2;
        }
    }
    status = rankfit_init(NULL, &world);
    if (!status)
        status = greet(world);
    if (status) {
        fprintf(stderr, "hello: status %d: %s\n", status, rankfit_last_error());
        rankfit_group_abort(world);
    }
    rankfit_finalize(world);
    return status ? 1 : 0;
}
