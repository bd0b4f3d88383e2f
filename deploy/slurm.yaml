# Workers in Slurm jobs: sirenscale run STUDY --cluster slurm.yaml -j 128
# The keys are dask-jobqueue's: https://jobqueue.dask.org/en/latest/clusters-configuration.html

jobqueue:
  slurm:
    name: sirenscale        # as squeue shows the jobs
    cores: 8                # in each job, with one worker on each core
    memory: 16GB            # of each job
    walltime: "01:00:00"    # in quotes. Workers retire before it ends, and new jobs replace them

    # queue: short          # the partition
    # account: my-project
    # interface: ib0        # the network between this node and the compute nodes

    # job-script-prologue:  # shell lines that run before the workers start
    #   - module load python
    # job-extra-directives: # each becomes an #SBATCH line
    #   - --qos=preemptible
