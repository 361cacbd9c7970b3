have_nccl = runtime.get_variable('have_nccl')
cuda_headers_dep = runtime.get_variable('cuda_headers_dep')
if have_nccl
  subdir('standin')
endif
