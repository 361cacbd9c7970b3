#include "planner/ranks/launchers.h"
#include "tests/planner/support/suite.h"

#define REFUSE RF_LAUNCHER_CONFLICTS
#define FINE RF_LAUNCHER_FITS
#define ACCELERATE "accelerate launch"

/* Each plan has 4 ranks per node. */
static const struct {
    char *command[8];
    uint32_t nodes;
    enum rf_launcher_fit fit;
    const char *named;
} commands[] = {
    {{"torchrun", "train.py"}, 2, FINE, ""},
    {{"torchrun", "--standalone", "train.py"}, 2, REFUSE, "--standalone"},
    {{"torchrun", "--standalone", "--nnodes=1", "train.py"}, 1, FINE, ""},
    {{"torchrun", "--nnodes=4", "train.py"}, 2, REFUSE, "--nnodes=4 contradicts the plan's 2"},
    {{"torchrun", "--nnodes", "1", "train.py"}, 2, REFUSE, "--nnodes=1"},
    {{"torchrun", "--nn=3:4", "train.py"}, 2, REFUSE, "--nnodes=3:4"},
    {{"torchrun", "--nnodes=1:4", "--nproc_per_node=gpu", "train.py"}, 2, FINE, ""},
    {{"torchrun", "--nproc_per_node", "8", "train.py"},
     2,
     RF_LAUNCHER_OVERRIDES,
     "--nproc-per-node=8"},
    {{"torchrun", "--nproc-per-node=8", "--standalone", "train.py"}, 2, REFUSE, "--standalone"},
    {{"torchrun", "--no-python", "--role", "x", "--standalone", "t"}, 2, REFUSE, "--standalone"},
    {{"env", "A=1", "/opt/bin/torchrun", "--standalone", "t"}, 2, REFUSE, "--standalone"},
    {{"python", "-m", "torch.distributed.run", "--nnodes=4", "t"}, 2, REFUSE, "--nnodes=4"},
    /* What follows the script is the script's. */
    {{"torchrun", "train.py", "--standalone"}, 2, FINE, ""},
    {{"torchrun", "-m", "train", "--nnodes=4"}, 2, FINE, ""},
    {{"torchrun", "--nnodes"}, 2, FINE, ""},
    {{"bash", "-c", "torchrun train.py"}, 2, FINE, ""},
    {{"env", "/bin/sh", "-e", "-lc", ". venv/bin/activate&&venv/bin/torchrun t"}, 2, FINE, ""},
};

START_TEST(flags_that_override_the_plan)
{
    struct rf_message message = {""};

    ck_assert_pstr_eq(rf_launcher_in(commands[_i].command), "torchrun");
    ck_assert_int_eq(rf_launcher_check(commands[_i].command, commands[_i].nodes, 4, &message),
                     commands[_i].fit);
    expect_within(message.text, commands[_i].named);
}
END_TEST

static const struct {
    char *command[8];
    const char *launcher;
    uint32_t nodes;
    enum rf_launcher_fit fit;
    const char *named;
} relatives[] = {
    {{"accelerate", "launch", "train.py", "--num_machines=3"}, ACCELERATE, 2, FINE, ""},
    {{"accelerate", "launch", "--fp16", "t.py", "--num_machines=3"}, ACCELERATE, 2, FINE, ""},
    {{"accelerate-launch", "--num_machines=2", "--num_processes=8", "t"},
     ACCELERATE,
     2,
     REFUSE,
     "--machine_rank"},
    {{"accelerate-launch", "--num_machines=2", "--rdzv_backend", "c10d", "t"},
     ACCELERATE,
     2,
     FINE,
     ""},
    {{"venv/bin/accelerate", "launch", "--multi_gpu", "--num-machines", "1", "t.py"},
     ACCELERATE,
     2,
     REFUSE,
     "--num_machines=1 contradicts"},
    {{"python", "-m", "accelerate.commands.launch", "--num_processes=2", "t.py"},
     ACCELERATE,
     1,
     RF_LAUNCHER_OVERRIDES,
     "is not the plan's 4 ranks"},
    {{"bash", "-c", "cd a; accelerate  launch --machine_rank=$N t.py"}, ACCELERATE, 2, FINE, ""},
    {{"deepspeed", "--no_python", "./train"}, "deepspeed", 1, FINE, ""},
    {{"deepspeed", "train.py"}, "deepspeed", 2, REFUSE, "use `srun torchrun`"},
    {{"uv", "run", "deepspeed", "--num_gpus", "8", "train.py"},
     "deepspeed",
     1,
     RF_LAUNCHER_OVERRIDES,
     "--num_gpus=8"},
    {{"env", "A=1", "deepspeed", "--module", "train"}, "deepspeed", 1, FINE, ""},
    {{"bash", "-c", "python prepare.py && deepspeed --no_ssh t.py"}, "deepspeed", 2, FINE, ""},
    {{"conda", "run", "-n", "deepspeed", "torchrun", "t.py"}, "torchrun", 2, FINE, ""},
};

START_TEST(accelerate_and_deepspeed_are_launchers_too)
{
    struct rf_message message = {""};

    ck_assert_pstr_eq(rf_launcher_in(relatives[_i].command), relatives[_i].launcher);
    ck_assert_int_eq(rf_launcher_check(relatives[_i].command, relatives[_i].nodes, 4, &message),
                     relatives[_i].fit);
    expect_within(message.text, relatives[_i].named);
}
END_TEST

static char *const others[][8] = {
    {NULL},
    {"python", "train.py", "--standalone"},
    {"./mytorchrun", "--standalone"},
    {"which", "torchrun"},
    {"bash", "-c", "which torchrun; echo no torchrun here; python train.py"},
    {"accelerate", "env"},
    {"python", "train.py", "--strategy", "deepspeed", "--config", "big.py"},
    {"python", "-m", "train", "deepspeed", "big.py"},
    {"./run.sh", "deepspeed", "zero2.json"},
    {"conda", "run", "-n", "deepspeed", "./train.py"},
    {"apptainer", "exec", "images/deepspeed", "python3", "train.py"},
    {"bash", "-c", "conda activate deepspeed && ./train.py"},
    {"bash", "-c", "cd /opt/deepspeed; python train.py", ""},
};

START_TEST(other_commands_are_no_launchers)
{
    ck_assert_ptr_null(rf_launcher_in(others[_i]));
}
END_TEST

void add_tests(TCase *tests)
{
    ADD_TABLE(tests, flags_that_override_the_plan, commands);
    ADD_TABLE(tests, accelerate_and_deepspeed_are_launchers_too, relatives);
    ADD_TABLE(tests, other_commands_are_no_launchers, others);
}
