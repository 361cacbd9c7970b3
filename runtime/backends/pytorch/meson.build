# Has a wheel use the NCCL and the CUDA runtime that PyTorch's wheels bring. They lie in
# site-packages/nvidia, where CUDA 12 has cuda_runtime and CUDA 13 has cu13.
foreach folder : ['nccl', 'cu13', 'cuda_runtime']
  wheel_folders += f'$ORIGIN/../nvidia/@folder@/lib'
endforeach

# pip hides the environment's packages from the build's imports, but not their folders.
sites = run_command(
  python,
  ['-c', 'import site; print(*site.getsitepackages(), site.getusersitepackages(), sep="\\n")'],
  check: true,
)
foreach site : sites.stdout().strip().split('\n')
  if nccl_home == '' and fs.exists(site / 'nvidia/nccl/include/nccl.h')
    nccl_home = site / 'nvidia/nccl'
  endif
  foreach home : [site / 'nvidia/cu13', site / 'nvidia/cuda_runtime']
    if not fs.is_dir(cuda_home / 'include') and fs.exists(home / 'include/cuda_runtime_api.h')
      cuda_home = home
      # Those headers include crt/, which of PyTorch's wheels only Triton's has, and nv/target.
      cuda_include_args += '-idirafter' + site / 'triton/backends/nvidia/include'
      cuda_include_args += '-idirafter' + meson.current_source_dir()
    endif
  endforeach
endforeach
