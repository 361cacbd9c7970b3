# The two libraries take the sonames of the real ones, and are never installed.
cuda_version = cc.get_define(
  'CUDART_VERSION',
  prefix: '#include <cuda_runtime_api.h>',
  dependencies: cuda_headers_dep,
).to_int()
cudart_soversion = cuda_version < 12000 ? '11.0' : (cuda_version / 1000).to_string()
cudart_map = configure_file(
  input: 'cudart.map.in',
  output: 'cudart.map',
  configuration: {'VERSION': cudart_soversion},
)

cudart_standin = shared_library(
  'cudart',
  'cuda_context.c',
  'cuda_memory.c',
  'cuda_streams.c',
  '../float8/standin/cuda_launch.c',
  link_with: kernels_on_cpu,
  dependencies: [cuda_headers_dep, runtime.get_variable('float8_headers_dep'), dependency('threads')],
  link_args: '-Wl,--version-script=' + meson.current_build_dir() / 'cudart.map',
  link_depends: cudart_map,
  soversion: cudart_soversion,
)
nccl_standin = shared_library(
  'nccl',
  'nccl_comm.c',
  'nccl_operations.c',
  'nccl_reduce.c',
  'wire.c',
  c_args: '-O3',
  dependencies: [cuda_headers_dep, cc.find_library('m')],
  link_with: cudart_standin,
  soversion: '2',
)
standin_folder = meson.current_build_dir()
