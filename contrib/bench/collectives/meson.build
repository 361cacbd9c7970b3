bench_mpi_dep = dependency('mpi', language: 'c', required: get_option('mpi'), include_type: 'system')
if bench_mpi_dep.found()
  executable('time_collectives', 'time_collectives.c', dependencies: [rankfit_dep, bench_mpi_dep])
endif
