executable(
  'train',
  'checkpoint.c',
  'dataset.c',
  'loader.c',
  'model.c',
  'settings.c',
  'train.c',
  c_args: cc.get_supported_arguments('-ftree-vectorize', '-fvect-cost-model=dynamic'),
  dependencies: [rankfit_dep, dependency('zlib'), dependency('threads'), cc.find_library('m')],
)
