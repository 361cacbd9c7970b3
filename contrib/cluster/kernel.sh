# shellcheck shell=bash
# The kernel and the initrd that `contrib/sandbox --cgroups` boots. Source it after setup.sh.
#
# Debian's kernel is unpacked, never installed, so this machine boots as before. The initrd has
# only busybox and the drivers that reach this machine's files; everything else is read from there.

# shellcheck disable=SC2034 # for the script that sources it
VM_PACKAGES=(qemu-system-x86 busybox-static xz-utils util-linux)
# The last three are for containers.
KERNEL_MODULES=(virtio_pci virtio_console virtio_net 9pnet_virtio 9p overlay fuse loop squashfs)
# shellcheck disable=SC2034 # likewise
RANKFIT_KERNEL=$RANKFIT_CACHE/kernel-$(cksum <"${BASH_SOURCE[0]}" | cut -d' ' -f1)

# Newer releases of Debian split it into several.
kernel_packages() {
    apt-cache depends --recurse --important linux-image-amd64 2>/dev/null |
        grep -E '^linux-(image|base|binary|modules)-[0-9]'
}

download_kernel() {
    local packages
    mapfile -t packages < <(kernel_packages)
    ((${#packages[@]})) && apt-get download -qq -o APT::Sandbox::User=root "${packages[@]}" >&2
}

# add_module NAME: copies it from unpacked/ into initrd/, and lists it after those that it needs.
add_module() {
    local name=${1//-/_} file needed
    [[ ! -f initrd/modules/$name.ko ]] || return 0
    file=$(find unpacked -name "${name//_/[-_]}.ko*")
    if [[ -z $file ]]; then
        grep -qrE --include=modules.builtin "/${name//_/[-_]}\.ko$" unpacked ||
            die "Debian's kernel has no module $name; change the list in contrib/cluster/kernel.sh"
        return 0
    fi
    xz --decompress --stdout --force "$file" >"initrd/modules/$name.ko" || return
    for needed in $(tr '\0' '\n' <"initrd/modules/$name.ko" | sed -n 's/^depends=//p' | tr , ' '); do
        add_module "$needed" || return
    done
    echo "$name" >>initrd/modules/order
}

make_kernel() (
    local package module
    [[ ! -d $RANKFIT_KERNEL ]] || return 0
    say "unpacking from Debian into $RANKFIT_KERNEL: linux-image-amd64"
    rm -rf "$RANKFIT_KERNEL.new"
    mkdir -p "$RANKFIT_KERNEL.new"/initrd/{bin,modules}
    cd "$RANKFIT_KERNEL.new" || return
    # The lists may be absent, or name a kernel that a newer one has replaced.
    download_kernel || { update_package_lists && download_kernel; } || return
    for package in ./*.deb; do
        dpkg-deb --extract "$package" unpacked || return
    done
    for module in "${KERNEL_MODULES[@]}"; do
        add_module "$module" || return
    done
    cp /bin/busybox initrd/bin &&
        (cd initrd && find . | busybox cpio -o -H newc) >initrd.cpio 2>/dev/null &&
        cp "$(find unpacked -type f -name 'vmlinuz*' -print -quit)" vmlinuz &&
        rm -rf ./*.deb unpacked initrd &&
        mv "$RANKFIT_KERNEL.new" "$RANKFIT_KERNEL"
)

# need_kernel: installs qemu, and puts vmlinuz and initrd.cpio into $RANKFIT_KERNEL.
need_kernel() {
    if [[ $(uname -m) != x86_64 ]] || ! command -v apt-get >/dev/null; then
        die "--cgroups boots Debian's kernel for x86-64 on this machine's programs," \
            "so it needs Debian on x86-64; the sandbox without --cgroups does not"
    fi
    need_packages "${VM_PACKAGES[@]}"
    exclusively kernel make_kernel ||
        die "could not unpack linux-image-amd64; apt needs Debian's main archive among its sources"
}
