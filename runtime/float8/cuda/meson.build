# Adds librankfit-float8.so to the modules. It needs the CUDA runtime, but not NCCL;
# -Dnccl=disabled still leaves it out, as that asks for a build without CUDA.
nvcc = find_program(cuda_home / 'bin' / 'nvcc', 'nvcc', required: false)
cudart = cc.find_library('cudart', dirs: cuda_folders, static: false, required: false)
if get_option('nccl').disabled() or not (nvcc.found() and cudart.found())
  subdir_done()
endif

# nvcc refuses a C++ compiler that is newer than itself, and has no cuda_fp8.h before CUDA 11.8.
# Neither must cost the whole library.
probe_args = ['-E', '-include', 'cuda_fp8.h', '-x', 'cu', '/dev/null', '-o', '/dev/null']
probe = run_command(nvcc, probe_args, check: false)
if probe.returncode() != 0
  message('No float8 kernels, as nvcc fails; it must be 11.8 or later, and NVCC_CCBIN can name another g++:', probe.stderr())
  subdir_done()
endif

# Machine code from the A100 on, as far as this nvcc goes, and PTX for the driver to compile for
# any other GPU.
known_architectures = run_command(nvcc, '--list-gpu-arch', check: true).stdout().split()
architecture_args = ['-gencode=arch=@0@,code=@0@'.format(known_architectures[0])]
foreach number : ['80', '89', '90', '100', '120']
  if 'compute_' + number in known_architectures
    architecture_args += '-gencode=arch=compute_@0@,code=sm_@0@'.format(number)
  endif
endforeach

# Not meson's CUDA language, which misses a change to a header. A fused multiply-add would round
# otherwise than the host does. Without exceptions or guards, the object needs no C++ library.
kernels = custom_target(
  'float8-kernels',
  input: 'kernels.cu',
  output: 'kernels.o',
  depfile: 'kernels.d',
  command: [
    nvcc,
    ['-std=c++17', '-O2', '--fmad=false', architecture_args],
    get_option('werror') ? ['-Werror=all-warnings'] : [],
    '-Xcompiler=-fPIC,-fvisibility=hidden,-fno-exceptions,-fno-threadsafe-statics',
    '-I' + meson.project_source_root() / 'common',
    '-I' + meson.project_source_root() / 'float8',
    '-I' + meson.project_source_root() / 'include',
    ['-MD', '-MF', '@DEPFILE@', '-c', '@INPUT@', '-o', '@OUTPUT@'],
  ],
)

backends += {
  'float8': {
    'sources': [files('launch.c'), kernels],
    'include_directories': include_directories('..'),
    'dependencies': [cuda_device_dep, cuda_headers_dep, cuda_path_dep, cudart],
  },
}
