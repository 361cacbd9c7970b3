shared_module('spank_forger', 'spank_forger.c', dependencies: slurm_headers_dep, name_prefix: '')
