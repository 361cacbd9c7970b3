test(
  'the released C interface',
  executable('c_interface_test', 'c_interface_test.c', dependencies: rank_dep),
  suite: 'runtime',
)
