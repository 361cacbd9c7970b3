subdir('planner')
subdir('runtime')
