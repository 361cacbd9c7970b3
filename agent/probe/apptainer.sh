# shellcheck shell=bash disable=SC1091,SC2154 # the files and __exported_env__ are Apptainer's
# Puts rankfit's probe on PYTHONPATH inside an Apptainer container, before whatever is there.
#
# lib/node/apptainer.c mounts this file as the last of the image's environment scripts. No variable
# could do it from outside: the image's PYTHONPATH replaces the job's, and APPTAINERENV_PYTHONPATH
# would replace the image's.

# A bare root has no such scripts. Apptainer now finds one, and leaves out what it does for those.
if [ "$(echo /.singularity.d/env/*.sh)" = /.singularity.d/env/zz-rankfit.sh ]; then
    if test -f /environment; then
        source /environment
        PATH=$(fixpath)
        export PATH
    fi
    source /.inject-apptainer-env.sh
    if command -v set_default_ld_library_path >/dev/null; then
        set_default_ld_library_path
    fi
fi

if test -n "${RANKFIT_PROBE-}" && test -n "${__exported_env__-}"; then
    # Where the image has no PYTHONPATH, Apptainer would go on to restore the job's from that list.
    __rankfit_job=$'\n'$__exported_env__
    if ! test -v PYTHONPATH && [[ $__rankfit_job == *$'\n'PYTHONPATH=* ]]; then
        __rankfit_job=${__rankfit_job#*$'\n'PYTHONPATH=}
        PYTHONPATH=${__rankfit_job%%$'\n'*}
    fi
    unset __rankfit_job
    case ${PYTHONPATH-} in
    *"$RANKFIT_PROBE"*) ;;
    "") PYTHONPATH=$RANKFIT_PROBE/ ;;
    *) PYTHONPATH=$RANKFIT_PROBE:$PYTHONPATH ;;
    esac
    export PYTHONPATH
fi
