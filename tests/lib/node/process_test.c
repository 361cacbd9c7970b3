#include <stdlib.h>
#include <unistd.h>

#include "lib/node/process.h"
#include "tests/planner/support/suite.h"

START_TEST(a_nested_job_drops_our_exports_and_keeps_the_users_changes)
{
    struct rf_variables variables;

    setenv("SLURM_CPUS_PER_GPU", "2", 1);
    variables = (struct rf_variables){.inherited = environ};
    rf_variables_export_count(&variables, "RANK", 3);
    rf_variables_export_count(&variables, "OMP_NUM_THREADS", 1);
    rf_variables_unset(&variables, "SLURM_CPUS_PER_GPU");
    rf_variables_seal(&variables);
    rf_process_apply(&variables);
    ck_assert_pstr_eq(getenv("RANK"), "3");
    ck_assert_pstr_eq(rf_variables_inherited(&variables, "RANK"), "3");
    ck_assert_ptr_null(getenv("SLURM_CPUS_PER_GPU"));

    setenv("OMP_NUM_THREADS", "4", 1);
    rf_process_withdraw_exports();
    ck_assert_ptr_null(getenv("RANK"));
    ck_assert_ptr_null(getenv(RF_EXPORTED_VARIABLE));
    ck_assert_pstr_eq(getenv("OMP_NUM_THREADS"), "4");
}
END_TEST

static const struct {
    const char *value;
    bool is_mpi;
} backends[] = {{"mpi", true}, {" MPI\r", true}, {"nccl", false}, {"", false}, {NULL, false}};

START_TEST(the_backend_as_people_type_it)
{
    unsetenv("RANKFIT_BACKEND");
    if (backends[_i].value)
        setenv("RANKFIT_BACKEND", backends[_i].value, 1);
    ck_assert_int_eq(rf_process_wants_mpi(), backends[_i].is_mpi);
}
END_TEST

START_TEST(the_path_of_the_program)
{
    char path[PATH_MAX];

    ck_assert(rf_process_program(path) && path[0] == '/');
    ck_assert_pstr_eq(strrchr(path, '/'), "/process_test");
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, a_nested_job_drops_our_exports_and_keeps_the_users_changes);
    ADD_TABLE(tests, the_backend_as_people_type_it, backends);
    tcase_add_test(tests, the_path_of_the_program);
}
