install_subdir(
  '.',
  install_dir: get_option('datadir') / 'doc' / 'rankfit',
  exclude_directories: 'man',
  exclude_files: 'meson.build',
  strip_directory: true,
)

scdoc = find_program('scdoc', required: get_option('man'), native: true)
if scdoc.found()
  foreach page : ['rankfit.1', 'rankfit-monitor.1', 'rankfit.conf.5', 'spank_rankfit.8']
    custom_target(
      input: 'man' / page + '.scd',
      output: page,
      command: scdoc,
      feed: true,
      capture: true,
      install: true,
      install_dir: get_option('mandir') / 'man' + page.split('.')[-1],
    )
  endforeach
endif
