subdir('planner')
subdir('plugin')
subdir('runtime')
