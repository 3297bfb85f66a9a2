# Slurm loads only plugins that were built for its own major.minor.
%global slurm_release %(n=$(awk '$2 == "SLURM_VERSION_NUMBER" { print $3 }' %{_includedir}/slurm/slurm_version.h); printf %%d.%%02d $((n >> 16)) $((n >> 8 & 255)))

Name:           fabric-check
Version:        0.1.0
Release:        1.slurm%{slurm_release}%{?dist}
Summary:        Check the fabric of a Slurm job's nodes before it starts
License:        GPL-2.0-or-later
Source0:        %{name}-%{version}.tar.gz

BuildRequires:  autoconf automake gcc libtool make pkgconfig
BuildRequires:  json-c-devel libnl3-devel pmix-devel rdma-core-devel slurm slurm-devel
Requires:       gzip tar
Requires:       %{name}-plugin%{?_isa} = %{version}-%{release}

%description
Before a job starts, fabric-check compares the HCAs, ports and routes of its
nodes and probes the paths between them. It warns, or refuses the job, when the
nodes differ or a port is down.

This package is for compute nodes. It holds the agent that makes the check, and
the fabric-check command.

%package plugin
Summary:        SPANK plugin of fabric-check, for all Slurm hosts
Requires:       slurm >= %{slurm_release}
Requires:       slurm < %{slurm_release}.999

%description plugin
This package is all that a login node needs of fabric-check. The plugin does
nothing until plugstack.conf names it.

%prep
%setup -q

%build
test -x configure || ./autogen.sh
%configure --with-slurm=%{_prefix} --with-plugindir=%{_libdir}/slurm
%make_build

%install
%make_install

%files
%doc *.md docs/*.md docs/alerts.yml docs/dashboard.json
%{_bindir}/fabric-check
%{_libexecdir}/fabric-check-agent
%{_datadir}/bash-completion/completions/fabric-check
%{_mandir}/man1/fabric-check.1*

%files plugin
%license COPYING
%doc plugstack.conf.example
%{_libdir}/slurm/fabric_check.so
%{_mandir}/man8/fabric_check.8*

%changelog
* Fri Dec 25 2026 Fabriccheck maintainers <maintainers@users.noreply.fabriccheck.example> - 0.1.0-1
- First release.
