subdir('planner')
subdir('plugin')
subdir('runtime')
subdir('gpu')
