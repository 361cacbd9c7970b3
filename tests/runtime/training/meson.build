training_test_deps = [planner_test_dep, rankfit_dep, cc.find_library('m')]
foreach name : ['geometry', 'loss_weights', 'packing', 'sampler']
  test(
    'training ' + name,
    executable(name + '_test', name + '_test.c', dependencies: training_test_deps),
    suite: 'training',
    timeout: 120,
  )
endforeach

training_on_ranks = executable('on_ranks_test', 'on_ranks.c', dependencies: rank_dep)
foreach backend, env : environments
  foreach ranks, cases : {'1': ['weights', 'results', 'failure'], '2': [], '3': []}
    test(
      f'@backend@ loss weights and domino, @ranks@ ranks',
      launch,
      args: [backend, ranks, training_on_ranks, cases],
      env: env,
      suite: 'training',
      timeout: 300,
    )
  endforeach
endforeach
