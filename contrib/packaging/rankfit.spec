# contrib/packaging/build makes the source archive, and runs this with the number in
# runtime/VERSION. The default only lets tools such as `dnf builddep` read this file.
%{!?rankfit_version: %global rankfit_version 0}
%bcond_with cuda

%{!?slurm_version: %global slurm_version %(rpm --query --queryformat '%%{VERSION}' slurm-devel)}
%{!?slurm_plugin_dir: %global slurm_plugin_dir %{_libdir}/slurm}
%{!?python3_sitearch: %global python3_sitearch %{_prefix}/lib/python3/dist-packages}
# CUDA and NCCL often belong to no package, and modules that are loaded by path provide nothing.
%global __requires_exclude ^lib(cudart|nccl)\\.so
%global __provides_exclude ^(librankfit-|job_submit_rankfit|spank_rankfit|rankfit_bind)

%global about_jobs %{expand:rankfit sizes Slurm jobs for data-parallel training, so that the data loader of
every rank has its CPUs, and starts the ranks.}
%global about_library %{expand:librankfit has groups, collectives, a keyed batch broadcast, a sampler that
keeps a training the same at any world size, and float8.}

Name:           rankfit
Version:        %{rankfit_version}
Release:        1.slurm%{slurm_version}%{?dist}
Summary:        Size and start data-parallel training on Slurm
License:        MIT
Source0:        rankfit-%{version}.tar.gz

BuildRequires:  gcc
BuildRequires:  libcsv-devel
BuildRequires:  meson >= 1.0
BuildRequires:  openmpi-devel
BuildRequires:  pkgconfig(hwloc) >= 2.1
BuildRequires:  pkgconfig(json-c)
BuildRequires:  pkgconfig(libpcre2-8)
BuildRequires:  pkgconfig(libelf)
BuildRequires:  pkgconfig(yaml-0.1)
BuildRequires:  pkgconfig(zlib)
BuildRequires:  python3-devel
BuildRequires:  scdoc
BuildRequires:  slurm-devel = %{slurm_version}

%description
%{about_jobs}

This package has the command and the manual. It works with any release of
Slurm, and on a workstation without one.

%package controller
Summary:        The job_submit plugin of rankfit
Requires:       slurm%{?_isa} = %{slurm_version}

%description controller
%{about_jobs}

This package is for the machines that run slurmctld. Its plugin is off until
JobSubmitPlugins in slurm.conf names it.

%package spank
Summary:        The SPANK plugin of rankfit
Requires:       rankfit%{?_isa} = %{version}-%{release}
Requires:       slurm%{?_isa} = %{slurm_version}

%description spank
%{about_jobs}

This package is for login nodes. Its plugin gives sbatch, srun and salloc the
--dp- options, and is off until plugstack.conf includes it.

%package compute
Summary:        What rankfit needs on compute nodes
Requires:       rankfit-spank%{?_isa} = %{version}-%{release}

%description compute
%{about_jobs}

This package is for compute nodes. It brings the SPANK plugin, and adds the
module that binds each rank to the CPUs near its GPU.

%package -n librankfit
Summary:        Collectives and samplers for data-parallel training

%description -n librankfit
%{about_library}

It needs neither Slurm, MPI nor CUDA. To communicate, it loads a backend.

%package -n librankfit-mpi
Summary:        The MPI backend of librankfit
Requires:       librankfit%{?_isa} = %{version}-%{release}

%description -n librankfit-mpi
%{about_library}

This package has the backend for tensors on the CPU, through Open MPI.

%if %{with cuda}
%package -n librankfit-nccl
Summary:        The NCCL backend of librankfit
Requires:       librankfit%{?_isa} = %{version}-%{release}

%description -n librankfit-nccl
%{about_library}

This package has the backend for tensors on NVIDIA GPUs, and the float8 kernels.
%endif

%package -n librankfit-devel
Summary:        The headers of librankfit
Requires:       librankfit%{?_isa} = %{version}-%{release}

%description -n librankfit-devel
%{about_library}

This package has the headers and the pkg-config file.

%package -n python3-rankfit
Summary:        librankfit for PyTorch tensors and NumPy arrays
Requires:       librankfit%{?_isa} = %{version}-%{release}
Requires:       python3 >= 3.9

%description -n python3-rankfit
%{about_library}

This package is for the system's Python. For an environment of your own,
install rankfit with pip.

%prep
%setup -q

%build
%{?_openmpi_load}
%set_build_flags
meson setup rpm-build --buildtype=plain --prefix=%{_prefix} --libdir=%{_libdir} \
    -Dtests=disabled -Dman=enabled -Dmpi=enabled -Dnccl=%{?with_cuda:enabled}%{!?with_cuda:disabled} \
    -Dslurm_plugin_dir=%{slurm_plugin_dir} -Dpython_dir=%{python3_sitearch} %{?meson_options}
meson compile -C rpm-build -j %{_smp_build_ncpus}

%install
meson install -C rpm-build --no-rebuild --destdir=%{buildroot}
python3 -m compileall -q -d %{python3_sitearch}/rankfit %{buildroot}%{python3_sitearch}/rankfit

%post -n librankfit -p /sbin/ldconfig

%postun -n librankfit -p /sbin/ldconfig

%preun -f contrib/packaging/debian/rankfit.prerm

%post controller -f contrib/packaging/debian/rankfit-controller.postinst

%preun controller -f contrib/packaging/debian/rankfit-controller.prerm

%files
%license LICENSE
%{_bindir}/rankfit*
%{_datadir}/bash-completion/completions/rankfit
%{_datadir}/rankfit-probe
%doc %{_datadir}/doc/rankfit
%{_mandir}/man*/*rankfit*

%files controller
%license LICENSE
%dir %{_libdir}/rankfit
%{_libdir}/rankfit/job_submit_rankfit.so
%{slurm_plugin_dir}/job_submit_rankfit.so

%files spank
%dir %{_libdir}/rankfit
%{_libdir}/rankfit/spank_rankfit.so
%{_datadir}/rankfit

%files compute
%{_libdir}/rankfit/rankfit_bind.so

%files -n librankfit
%license LICENSE
%{_libdir}/librankfit.so.0*

%files -n librankfit-mpi
%{_libdir}/librankfit-mpi.so

%if %{with cuda}
%files -n librankfit-nccl
%{_libdir}/librankfit-float8.so
%{_libdir}/librankfit-nccl.so
%endif

%files -n librankfit-devel
%{_includedir}/rankfit*.h
%{_libdir}/librankfit.so
%{_libdir}/pkgconfig/rankfit.pc

%files -n python3-rankfit
%{python3_sitearch}/rankfit
