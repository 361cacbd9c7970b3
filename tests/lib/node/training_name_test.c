/* The name of a training stays when its options change, and differs from another program's. */
#include "lib/node/training_name.h"

#include <unistd.h>

#include "tests/planner/support/suite.h"

static const struct {
    const char *command, *name;
} rows[] = {
    {"train.sh", "train.sh"},
    {"./train.sh 0.1 run17 out/a", "train.sh"},
    {"/usr/train.sh", "train.sh"},
    {"/usr2/train.sh", "/usr2/train.sh"},
    {"jobs/train.sbatch --lr=3", "jobs/train.sbatch"},
    {"run.sh eval --seed 4", "run.sh eval"},
    {"python -u train.py --lr 1e-3 --optimizer adam model.depth=4 note=a.py", "train.py"},
    {"srun -p gpu torchrun --nproc-per-node 4 train.py", "train.py"},
    {"sh -c 'python \"train.py\" --out x;'", "train.py"},
    {"python -m tools.train fit --data /data/a", "tools.train fit"},
    {"python train.py -m 0.9", "train.py"},
    {"python prepare.py&&python train.py", "prepare.py train.py"},
    {"srun --exact ./trainer --rate 3 --out ./runs/a", "trainer"},
    {"llamafactory-cli train --optimizer adam lr=3 run17", "llamafactory-cli train"},
    {"", ""},
};

START_TEST(a_command_has_its_name)
{
    ck_assert_int_eq(chdir("/usr"), 0);
    ck_assert_str_eq(rf_training_name((char *[]){(char *)rows[_i].command, NULL}).text,
                     rows[_i].name);
}
END_TEST

void add_tests(TCase *tests)
{
    ADD_TABLE(tests, a_command_has_its_name, rows);
}
