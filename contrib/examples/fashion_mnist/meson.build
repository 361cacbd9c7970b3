executable(
  'train',
  'checkpoint.c',
  'dataset.c',
  'loader.c',
  'model.c',
  'settings.c',
  'train.c',
  c_args: runtime.get_variable('vectorise'),
  dependencies: [rankfit_dep, dependency('zlib'), dependency('threads'), cc.find_library('m')],
)
