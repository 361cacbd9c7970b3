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
cuda_include_args = []
cuda_folders = []
foreach home : [get_option('nccl_home'), cuda_home]
  if home not in ['', '/', '/usr'] and fs.is_dir(home / 'include')
    cuda_include_args += '-isystem' + home / 'include'
    cuda_folders += fs.is_dir(home / 'lib64') ? home / 'lib64' : home / 'lib'
  endif
endforeach
cuda_headers_dep = declare_dependency(compile_args: cuda_include_args)

cuda_libraries = []
foreach name, header : {'cudart': 'cuda_runtime_api.h', 'nccl': 'nccl.h'}
  # NCCL's wheel, which comes with PyTorch, has no link without the version.
  versioned = get_option('nccl_home') / 'lib' / 'libnccl.so.2'
  if name == 'nccl' and get_option('nccl_home') != '' and fs.exists(versioned)
    if cc.has_header(header, args: cuda_include_args, required: get_option('nccl'))
      cuda_libraries += declare_dependency(
        link_args: [versioned, '-Wl,-rpath,' + fs.parent(versioned)],
      )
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
cuda_dep = declare_dependency(dependencies: [cuda_headers_dep, cuda_libraries])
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
        'nccl/transfer.c',
      ),
      'dependencies': [cuda_device_dep, siphash_dep, cuda_dep],
      # RUNPATH, unlike RPATH, yields to LD_LIBRARY_PATH.
      'link_args': ['-Wl,--enable-new-dtags'],
      'install_rpath': ':'.join(cuda_folders),
    },
  }
endif
