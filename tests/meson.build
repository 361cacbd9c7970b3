subdir('plugin')
subdir('runtime')
