executable('time_progress', 'time_progress.c', dependencies: rankfit_dep)
executable('train_a_week', 'train_a_week.c', dependencies: rankfit_dep)
