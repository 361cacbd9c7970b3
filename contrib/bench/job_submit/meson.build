libslurm_dep = cc.find_library('slurm', required: false)
if libslurm_dep.found()
  executable(
    'time_job_submit',
    'time_job_submit.c',
    dependencies: [headers_of['plugin'], slurm_headers_dep, libslurm_dep, dl_dep],
  )
endif
