# Workers in HTCondor jobs: sirenscale run STUDY --cluster htcondor.yaml -j 128
# The keys are dask-jobqueue's: https://jobqueue.dask.org/en/latest/clusters-configuration.html
# The execute nodes must see the store and this Python, at the same paths as the submit node.

jobqueue:
  htcondor:
    cores: 1                # in each job, with one worker on each core. Small jobs start soonest
    memory: 2GB             # of each job
    disk: 100MB             # scratch space of each job; results go straight to the store

    # walltime: "04:00:00"  # if the pool evicts longer jobs. Workers retire before it ends

    job-extra-directives:   # each becomes a line of the submit file
      should_transfer_files: "NO"
      # accounting_group: my.group   # where the pool requires one

    # A job inherits no environment variables. Set those that a plugin needs here.
    # job-script-prologue:
    #   - export PYTHONPATH=/home/me/models
