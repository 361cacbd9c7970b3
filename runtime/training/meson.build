parts += static_library(
  'rankfit-training',
  'domino.c',
  'geometry.c',
  'loss_weights.c',
  'one_value.c',
  'packing.c',
  'result.c',
  'sampler.c',
  'shuffle.c',
  'stop.c',
  dependencies: core_dep,
  kwargs: part_options,
)
