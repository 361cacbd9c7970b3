subdir('monitor')
subdir('probe')

# In a build folder, the plugin, the command and the monitor find each other beside themselves.
custom_target(
  'neighbour-links',
  output: 'linked',
  command: [
    'sh',
    '-ec',
    '''mkdir -p cli plugin agent/monitor
       for to in cli plugin; do
         ln -srfn "$0" $to/rankfit-probe
         ln -sfn ../agent/monitor/rankfit-monitor $to
       done
       ln -sfn ../../cli/rankfit agent/monitor
       touch "$1"''',
    meson.current_build_dir() / 'probe/rankfit-probe',
    '@OUTPUT@',
  ],
  build_by_default: true,
)
