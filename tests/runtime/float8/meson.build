float8_test = {'suite': 'float8', 'timeout': 600}
skip = {'args': ['-c', 'exit 77'], 'suite': 'float8'}

if cc.has_header('cuda_fp8.h', dependencies: cuda_headers_dep)
  paths_test = executable(
    'float8_paths_test',
    'kernel_paths.c',
    'paths_test.c',
    link_with: kernels_on_cpu,
    include_directories: '../standin',
    dependencies: [rank_dep, cuda_headers_dep, runtime.get_variable('float8_cpu_dep')],
  )
  foreach path : ['portable', 'avx2', 'avx512', 'sm_90', 'sm_80']
    test(f'float8 @path@ path equals cuda_fp8.h', paths_test, args: path, kwargs: float8_test)
  endforeach
else
  test('float8 paths: no cuda_fp8.h, so not compared', find_program('sh'), kwargs: skip)
endif

# tests/gpu/run builds this one too.
float8_suite = executable(
  'float8_test',
  'suite/arguments.c',
  'suite/casts.c',
  'suite/lists.c',
  'suite/main.c',
  'suite/on_standin.c',
  'suite/ranks.c',
  'suite/scalings.c',
  'suite/state.c',
  'suite/steps.c',
  dependencies: rank_dep,
)
fork_test = executable('float8_fork_test', 'fork_test.c', dependencies: rank_dep)
# A case leaves an all-reduce unanswered, after which the backend does not finalize MPI.
unfinalized = {'OMPI_MCA_orte_allowed_exit_without_sync': '1'}
have_kernels = 'float8' in runtime.get_variable('backends')
foreach backend : ['mpi', 'nccl']
  if backend not in environments or (backend == 'nccl' and not have_kernels)
    test(f'float8 on @backend@: not built, so not tested', find_program('sh'), kwargs: skip)
    continue
  endif
  if backend == 'nccl'
    test('float8 on a GPU, in a forked child', fork_test, env: environments[backend], kwargs: float8_test)
  endif
  foreach ranks : ['1', '3', '4']
    test(
      f'float8 on @backend@, @ranks@ ranks',
      launch,
      args: [backend, ranks, float8_suite],
      env: environments[backend] + unfinalized + (ranks == '4' ? {'RANKFIT_CHECK': '1'} : {}),
      kwargs: float8_test,
    )
  endforeach
endforeach
