float8_cpu_sources = files('cpu/paths.c', 'cpu/portable.c')
if host_machine.cpu_family() == 'x86_64'
  float8_cpu_sources += files('cpu/avx2.c', 'cpu/avx512.c')
endif
parts += static_library(
  'rankfit-float8-host',
  float8_cpu_sources,
  'cast.c',
  'context.c',
  'convert.c',
  'cpu/host.c',
  'exchange.c',
  'scaling.c',
  'state.c',
  'state_format.c',
  'sync.c',
  dependencies: core_dep,
  kwargs: part_options,
)

# For the tests, which reach the paths and the kernels' source directly.
float8_headers_dep = declare_dependency(
  include_directories: ['.', 'cpu', 'cuda', '../common', '../include'],
)
float8_cpu_dep = declare_dependency(
  sources: float8_cpu_sources,
  compile_args: vectorise,
  dependencies: float8_headers_dep,
)
