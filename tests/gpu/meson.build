# tests/gpu/run builds these itself. Here they get the project's warnings and linters.
if have_nccl
  executable('list_gpus', 'list_gpus.c', dependencies: [cuda_dep, node_dep])
  executable('gpu_benchmark', 'benchmark.c', dependencies: rank_dep)
endif
