#!/usr/bin/env bats
# PyTorch, with the plugins and through rankfit sbatch. It waits half a minute for a notice.
# shellcheck disable=SC2317 # `same` calls the scene

load ../../infra/cluster
load both

setup_file() {
    start_both
}

@test "an unmodified DataLoader gets its workers, and a starved job is told while it runs" {
    scene() {
        unset RANKFIT_REPORT
        cat >train.py <<'SCRIPT'
import os, time, torch

class Slow(torch.utils.data.Dataset):
    def __len__(self):
        return 10**5

    def __getitem__(self, index):
        time.sleep(0.3)
        return torch.utils.data.get_worker_info().num_workers

weight = torch.ones(1, requires_grad=True)
optimizer = torch.optim.SGD([weight], lr=0.1)
for workers in torch.utils.data.DataLoader(Slow(), shuffle=True, num_workers=1):
    weight.sum().backward()
    optimizer.step()
    if os.path.exists("stop"):
        break
print(">", int(workers), "workers")
SCRIPT
        PYTHONPATH+=:$ROOT/tests/infra/brief_python submit --gres=gpu:1 --dp-workers=2 <<<'srun python3 train.py'
        eventually grep -qs '^rankfit: .*Waiting for data took' job.out
        touch stop
        eventually job_has_ended "$JOB"
        grep '^>' job.out
    }
    same scene
    equal "$(said)" "2 workers"
}
