probe_dir = get_option('datadir') / 'rankfit-probe'
install_data('apptainer.sh', 'sitecustomize.py', install_dir: probe_dir)
install_data(
  '_rankfit_probe/__init__.py',
  '_rankfit_probe/guard.py',
  '_rankfit_probe/imports.py',
  '_rankfit_probe/peers.py',
  '_rankfit_probe/task.py',
  install_dir: probe_dir / '_rankfit_probe',
)
