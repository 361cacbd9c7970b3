executable('time_progress', 'time_progress.c', dependencies: rankfit_dep)
