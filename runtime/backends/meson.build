backends = {}

mpi_dep = dependency('mpi', language: 'c', required: get_option('mpi'), include_type: 'system')
if mpi_dep.found()
  backends += {
    'mpi': {
      'sources': files(
        'mpi/combine.c',
        'mpi/communicator.c',
        'mpi/lifecycle.c',
        'mpi/reduce.c',
        'mpi/transfer.c',
      ),
      'dependencies': [common_dep, mpi_dep],
    },
  }
endif

# meson's own CUDA dependency wants the toolkit's usual layout, and links its runtime statically.
cuda_home = get_option('toolkit_home')
if cuda_home == ''
  nvcc = find_program('nvcc', required: false)
  cuda_home = nvcc.found() ? fs.parent(fs.parent(nvcc.full_path())) : '/usr/local/cuda'
endif
nccl_home = get_option('nccl_home')
# Without this, the nccl.h of NCCL 2.20, which PyTorch 2.4 brings, has bfloat16 only for C++.
cuda_include_args = ['-D__CUDA_BF16_TYPES_EXIST__=']
wheel_folders = []
if get_option('wheel')
  subdir('pytorch')
endif
cuda_folders = []
foreach home : [nccl_home, cuda_home]
  if home not in ['', '/', '/usr'] and fs.is_dir(home / 'include')
    cuda_include_args += '-isystem' + home / 'include'
    cuda_folders += fs.is_dir(home / 'lib64') ? home / 'lib64' : home / 'lib'
  endif
endforeach
cuda_headers_dep = declare_dependency(compile_args: cuda_include_args)
# RUNPATH, unlike RPATH, yields to LD_LIBRARY_PATH. pip's build would ignore an install_rpath.
cuda_path_args = ['-Wl,--enable-new-dtags']
foreach folder : wheel_folders + cuda_folders
  cuda_path_args += '-Wl,-rpath,' + folder
endforeach
cuda_path_dep = declare_dependency(link_args: cuda_path_args)

# NVIDIA's wheels, which come with PyTorch, have no link without the version.
versioned_files = {
  'cudart': [cuda_home / 'lib/libcudart.so.13', cuda_home / 'lib/libcudart.so.12'],
  'nccl': nccl_home == '' ? [] : [nccl_home / 'lib/libnccl.so.2'],
}
# A header that is too old or not whole leaves the backend out, and does not fail the build.
newest_calls = {'cudart': 'cudaStreamIsCapturing', 'nccl': 'ncclCommSplit'}
cuda_libraries = []
foreach name, header : {'cudart': 'cuda_runtime_api.h', 'nccl': 'nccl.h'}
  versioned = []
  foreach file : versioned_files[name]
    versioned += fs.exists(file) ? [file] : []
  endforeach
  if versioned.length() > 0
    if cc.has_header_symbol(header, newest_calls[name], args: cuda_include_args, required: get_option('nccl'))
      cuda_libraries += declare_dependency(link_args: versioned[0])
    endif
    continue
  endif
  found = cc.find_library(
    name,
    dirs: cuda_folders,
    static: false,
    has_headers: header,
    header_args: cuda_include_args,
    required: get_option('nccl'),
  )
  if found.found()
    cuda_libraries += found
  endif
endforeach

have_nccl = cuda_libraries.length() == 2
cuda_dep = declare_dependency(dependencies: [cuda_headers_dep, cuda_path_dep, cuda_libraries])
cuda_device_dep = declare_dependency(
  sources: files('cuda/device.c'),
  include_directories: 'cuda',
  dependencies: common_dep,
)
siphash_dep = declare_dependency(sources: files('nccl/siphash.c'), include_directories: 'nccl')
if have_nccl
  backends += {
    'nccl': {
      'sources': files(
        'nccl/bootstrap.c',
        'nccl/bootstrap_client.c',
        'nccl/bootstrap_server.c',
        'nccl/communicator.c',
        'nccl/settings.c',
        'nccl/transfer.c',
      ),
      'dependencies': [cuda_device_dep, siphash_dep, cuda_dep],
    },
  }
endif
