have_nccl = runtime.get_variable('have_nccl')
cuda_headers_dep = runtime.get_variable('cuda_headers_dep')
cuda_dep = runtime.get_variable('cuda_dep')
sanitized = get_option('b_sanitize') != 'none'

rank_args = have_nccl ? ['-DHAVE_CUDA'] : []
rank_deps = [
  rankfit_dep,
  dependency('threads'),
  cc.find_library('m'),
  cc.find_library('dl', required: false),
  have_nccl ? cuda_dep : [],
]
rank_dep = declare_dependency(
  link_with: static_library('rank', 'support/rank.c', c_args: rank_args, dependencies: rank_deps),
  compile_args: rank_args,
  # RUNPATH yields to LD_LIBRARY_PATH, and so to the stand-in.
  link_args: '-Wl,--enable-new-dtags',
  dependencies: rank_deps,
)

conformance = executable(
  'conformance_test',
  'conformance/allocations.c',
  'conformance/arguments.c',
  'conformance/batches.c',
  'conformance/collectives.c',
  'conformance/groups.c',
  'conformance/main.c',
  'conformance/reference.c',
  'conformance/trial.c',
  have_nccl ? 'conformance/streams.c' : [],
  dependencies: rank_dep,
)
faults = executable(
  'faults_test',
  'faults/main.c',
  'faults/mismatches.c',
  'faults/peers.c',
  'faults/waiting.c',
  have_nccl ? 'faults/gpu.c' : [],
  dependencies: rank_dep,
)
large_counts = executable('large_counts_test', 'large_counts.c', dependencies: rank_dep)
launch = find_program('launch')

executable('hello', 'hello.c', dependencies: [rankfit_dep, cc.find_library('dl', required: false)])

common = {'suite': 'runtime', 'timeout': 600}
siphash = executable(
  'siphash_test',
  'siphash_test.c',
  dependencies: [rank_dep, runtime.get_variable('siphash_dep')],
)
test('siphash', siphash, kwargs: common)

if cc.has_header('cuda_fp8.h', dependencies: cuda_headers_dep)
  # As for nvcc, no multiplication may be fused with an addition.
  kernels_on_cpu = static_library(
    'kernels_on_cpu',
    'float8/standin/kernels_on_cpu.c',
    c_args: ['-ffp-contract=off', '-fno-semantic-interposition'],
    include_directories: 'standin',
    dependencies: [cuda_headers_dep, runtime.get_variable('float8_headers_dep'), cc.find_library('m')],
    pic: true,
  )
endif

environments = {}
if 'mpi' in runtime.get_variable('backends')
  # Open MPI frees little at its end, and the backend keeps what MPI may still write to.
  environments += {'mpi': {'ASAN_OPTIONS': 'detect_leaks=0'}}
  own_mpi = executable(
    'own_mpi_test',
    'own_mpi_test.c',
    dependencies: [rank_dep, runtime.get_variable('mpi_dep')],
  )
  foreach level : ['single', 'multiple']
    test(
      f'mpi started by the program, @level@',
      launch,
      args: ['mpi', '3', own_mpi, level],
      env: environments['mpi'],
      kwargs: common,
    )
  endforeach
endif
if have_nccl
  subdir('standin')
  environments += {
    'nccl': {'LD_LIBRARY_PATH': standin_folder, 'CUDA_VISIBLE_DEVICES': '0,1,2,3,4,5,6,7'},
  }
  standin_test = executable('standin_test', 'standin_test.c', dependencies: rank_dep)
  test('the stand-in sees breaches', standin_test, env: environments['nccl'], kwargs: common)
  steady_step = executable('steady_step_test', 'steady_step_test.c', dependencies: rank_dep)
  if 'float8' in runtime.get_variable('backends')
    steady_args = ['nccl', '2', steady_step]
    test('nccl steady step', launch, args: steady_args, env: environments['nccl'], kwargs: common)
  else
    test('nccl steady step: no kernels, so not tested', find_program('sh'), args: ['-c', 'exit 77'])
  endif
endif

foreach backend : ['mpi', 'nccl']
  if backend not in environments
    test(
      '@0@ backend is not built, and so not tested'.format(backend),
      find_program('sh'),
      args: ['-c', 'exit 77'],
      suite: 'runtime',
    )
    continue
  endif
  env = environments[backend]
  # From five ranks on, the MPI backend uses MPI's own collectives.
  foreach ranks : ['1', '2', '3'] + (sanitized ? ['5'] : ['4', '8'])
    test(
      f'@backend@ conformance, @ranks@ ranks',
      launch,
      args: [backend, ranks, conformance],
      env: env,
      kwargs: common,
    )
  endforeach
  test(
    f'@backend@ conformance, checking calls',
    launch,
    args: [backend, '3', conformance],
    env: env + {'RANKFIT_CHECK': '1'},
    kwargs: common,
  )
  foreach line : import('fs').read('faults/cases').strip().split('\n')
    row = line.split()
    if line.startswith('#') or (backend == 'mpi' and row[2] != 'both')
      continue
    endif
    test(
      backend + ' ' + row[0],
      launch,
      args: [row[1] == 'lost' ? ['--lose-last'] : [], backend, '3', faults, row[0]],
      # After a failed operation the backend leaves MPI without finalizing it.
      env: env + {'OMPI_MCA_orte_allowed_exit_without_sync': '1'},
      kwargs: common,
    )
  endforeach
  # It takes 8 GiB, so it runs alone, and once is enough. Memory that has long been free is slow to
  # get in a virtual machine, so the backends follow each other, and both use huge pages.
  if not sanitized
    test(
      f'@backend@ large counts',
      launch,
      args: [backend, '2', large_counts],
      env: env + {'GLIBC_TUNABLES': 'glibc.malloc.hugetlb=1'},
      is_parallel: false,
      priority: -1,
      kwargs: common + {'suite': ['runtime', 'slow']},
    )
  endif
endforeach

subdir('float8')
subdir('progress')
subdir('training')
