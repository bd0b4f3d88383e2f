#!/bin/bash
# Runs the driver itself as a Slurm job, with the arguments of `sirenscale run`:
#
#   sbatch driver.sbatch study.toml --cluster slurm.yaml -j 128    # workers in jobs of their own
#   sbatch --cpus-per-task=64 driver.sbatch study.toml -j 64       # everything on one node
#
# Before its walltime ends, the job puts itself back in the queue and then goes on where it was.

#SBATCH --job-name=sirenscale-driver
#SBATCH --time=12:00:00
#SBATCH --mem-per-cpu=2G
#SBATCH --requeue
#SBATCH --open-mode=append
#SBATCH --signal=B:USR1@120

requeue=false
sirenscale run "$@" &
driver=$!
trap 'requeue=true; kill -TERM $driver' USR1
trap 'kill -TERM $driver' TERM

# A signal ends `wait` early, while the driver is still cancelling its jobs.
wait $driver
status=$?
while kill -0 $driver 2>/dev/null; do
    wait $driver
    status=$?
done

if $requeue && [ $status -ne 0 ]; then
    scontrol requeue "$SLURM_JOB_ID"
fi
exit $status
