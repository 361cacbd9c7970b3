libslurm_dep = cc.find_library('slurm', required: false)
if libslurm_dep.found()
  executable(
    'time_job_submit',
    'time_job_submit.c',
    include_directories: root_include,
    dependencies: [slurm_headers_dep, libslurm_dep, dl_dep],
  )
endif
