#!/bin/sh
# One shard for each task of the array. The arguments go to `sambatch run`:
#
#   job=$(sbatch --parsable --array=0-15 sambatch.sbatch --images /data/photos --out /data/results)
#   sbatch --dependency=afterany:$job --wrap 'sambatch merge /data/results'
#
#SBATCH --job-name=sambatch
#SBATCH --array=0-3
#SBATCH --gres=gpu:1
#SBATCH --cpus-per-task=16
#SBATCH --mem=16G
#SBATCH --time=12:00:00
#SBATCH --requeue
#SBATCH --open-mode=append
# A minute before the time limit, SIGTERM finishes the images in flight. Through exec, it reaches sambatch.
#SBATCH --signal=B:TERM@60

exec sambatch run --shard auto --device cuda "$@"
