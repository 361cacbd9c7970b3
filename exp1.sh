t() { printf '%-62s' "$*"; timeout 10 salloc -Q -I3 "$@" sh -c 'echo "tasks=$SLURM_TASKS_PER_NODE cpus=$SLURM_JOB_CPUS_PER_NODE gpus=$(scontrol -d show job $SLURM_JOB_ID | grep -oP " GRES=gpu:\K\d" | xargs) step=$(timeout 4 srun printenv SLURM_STEP_TASKS_PER_NODE 2>&1| sort -u) c6=$(timeout 4 srun -c6 printenv SLURM_STEP_TASKS_PER_NODE 2>&1| sort -u | tail -1 | cut -c1-30)"' 2>&1 | tail -1; }
for h in "--gpus=6 -n6" "--gpus=6 --ntasks-per-gpu=1" "-N2 --gpus=4 -n4" "--gpus=8 --ntasks-per-gpu=1"; do
for c in "" -c6 --cpus-per-gpu=6; do t $h $c; done; done
