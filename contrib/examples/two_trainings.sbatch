#!/bin/bash
# Two 4-GPU trainings side by side, each rank with 6 loader workers: 48 CPUs, and 2 to start them.
# usage: sbatch two_trainings.sbatch COMMAND [ARGUMENT...]
#SBATCH --job-name=two-trainings
#SBATCH --dp-world-sizes=4,4 --dp-workers=6
rankfit run -- "$@"
