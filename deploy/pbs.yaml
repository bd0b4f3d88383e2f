# Workers in PBS jobs: sirenscale run STUDY --cluster pbs.yaml -j 128
# The keys are dask-jobqueue's: https://jobqueue.dask.org/en/latest/clusters-configuration.html

jobqueue:
  pbs:
    name: sirenscale        # as qstat shows the jobs
    cores: 8                # in each job, with one worker on each core
    memory: 16GB            # of each job
    walltime: "01:00:00"    # in quotes. Workers retire before it ends, and new jobs replace them

    # queue: workq
    # account: my-project
    # interface: ib0        # the network between this node and the compute nodes
    # resource-spec: nodes=1:ppn=8,mem=16gb   # for Torque. The default is select=1:ncpus=8:mem=...

    # job-script-prologue:  # shell lines that run before the workers start
    #   - module load python
    # job-extra-directives: # each becomes a #PBS line
    #   - -m n
