# Set-up steps shared by the scripts in this folder. Source it; it needs bash 3.2 or later.
#
# Each step does nothing when its work is already done, and never prompts. A step that may not install
# what is missing names the command that would, and exits 1. Progress goes to stderr.

ROOT=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
VENV=${LEGION_VENV:-$ROOT/.venv}

# Debian keeps `ip` and friends off an ordinary user's PATH.
PATH=$PATH:/usr/sbin:/sbin

say() { printf '%s\n' "$*" >&2; }

die() {
    say "error: $*"
    exit 1
}

have() { command -v "$1" >/dev/null 2>&1; }

package_manager() {
    local manager
    for manager in apt-get dnf yum pacman zypper apk brew; do
        if have "$manager"; then
            echo "$manager"
            return
        fi
    done
}

# package_of MANAGER PROGRAM
package_of() {
    case $1:$2 in
        brew:node | brew:npm) echo node ;;
        *:node) echo nodejs ;;
        dnf:ip | yum:ip) echo iproute ;;
        *:ip) echo iproute2 ;;
        apk:unshare | apk:nsenter) echo util-linux-misc ;;
        *:unshare | *:nsenter) echo util-linux ;;
        *) echo "$2" ;;
    esac
}

# install_packages PACKAGE...
install_packages() {
    local manager refresh="" install sudo=""
    manager=$(package_manager)
    case $manager in
        apt-get) refresh="apt-get update" install="apt-get install -y --no-install-recommends $*" ;;
        dnf | yum | zypper) install="$manager install -y $*" ;;
        pacman) install="pacman -S --needed --noconfirm $*" ;;
        apk) install="apk add $*" ;;
        brew) install="brew install $*" ;;
        *) die "found no package manager. Install these, then run this again: $*" ;;
    esac

    # Homebrew refuses to run as root; the others need it.
    if [ "$manager" != brew ] && [ "$(id -u)" != 0 ]; then
        if ! have sudo; then
            die "missing $*. Run this as root, then try again:"$'\n'"  ${refresh:+$refresh && }$install"
        elif ! sudo -n true 2>/dev/null; then
            die "missing $*. Run this, then try again:"$'\n'"  ${refresh:+sudo $refresh && }sudo $install"
        fi
        sudo="sudo -n"
    fi

    say "Installing $* with $manager"
    if [ -n "$refresh" ]; then
        # One broken source fails the refresh, though the others may have all we need.
        $sudo $refresh </dev/null >&2 || true
    fi
    $sudo env DEBIAN_FRONTEND=noninteractive $install </dev/null >&2 ||
        die "this failed: ${sudo:+sudo }$install"
}

# need_programs PROGRAM...: install those that are not on PATH, all in one go.
need_programs() {
    local manager program package packages=""
    manager=$(package_manager)
    for program in "$@"; do
        have "$program" && continue
        package=$(package_of "$manager" "$program")
        case "$packages " in
            *" $package "*) ;;
            *) packages="$packages $package" ;;
        esac
    done
    [ -n "$packages" ] || return 0

    install_packages $packages
    for program in "$@"; do
        have "$program" || die "installed$packages, but $program is still not on PATH"
    done
}

# Print the name of a Python that is new enough: $PYTHON if set, else the first one found.
find_python() {
    local python
    for python in ${PYTHON:+"$PYTHON"} python3 python3.15 python3.14 python3.13 python3.12 python3.11 python; do
        if "$python" -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null; then
            echo "$python"
            return
        fi
        [ -z "${PYTHON:-}" ] || die "PYTHON=$PYTHON is not Python 3.11 or later"
    done
    die "found no Python 3.11 or later. Install one, or name it: PYTHON=/path/to/python3 $0"
}

create_venv() {
    local python version
    python=$(find_python) || exit 1
    if ! "$python" -c 'import ensurepip, venv' 2>/dev/null; then
        # Debian and Ubuntu ship these modules apart from the interpreter.
        have apt-get || die "$python lacks the venv or ensurepip module. Name another: PYTHON=/path/to/python3 $0"
        version=$("$python" -c 'import sys; print("%d.%d" % sys.version_info[:2])')
        install_packages "python$version-venv"
    fi
    say "Creating $VENV"
    "$python" -m venv --clear "$VENV" || die "could not create $VENV"
}

# need_venv [EXTRA]: leave an editable install in $VENV, with that extra of pyproject.toml if given.
need_venv() {
    local extra=${1:-} stamp wanted
    [ -x "$VENV/bin/python" ] && [ -e "$VENV/bin/pip" ] || create_venv

    # An editable install points at its checkout, so a moved checkout needs a new one.
    wanted="$ROOT $(cksum <"$ROOT/pyproject.toml")"
    stamp=$VENV/.installed${extra:+-$extra}
    [ "$(cat "$stamp" 2>/dev/null)" != "$wanted" ] || return 0

    say "Installing cyberlegion${extra:+[$extra]} into $VENV"
    (cd "$ROOT" && "$VENV/bin/python" -m pip install --quiet --disable-pip-version-check -e ".${extra:+[$extra]}" >&2) ||
        die "pip could not install the project into $VENV"
    # An install with an extra is also a plain one.
    echo "$wanted" | tee "$VENV/.installed" >"$stamp"
}

need_micromamba() {
    have micromamba || die "this needs micromamba: https://mamba.readthedocs.io/en/latest/installation/micromamba-installation.html"
}

# need_conda_program PROGRAM VERSION: put that version, from conda-forge, first on PATH.
need_conda_program() {
    local prefix=$ROOT/.tools/$1-$2
    if [ ! -x "$prefix/only/$1" ]; then
        need_micromamba
        say "Installing $1 $2 into $prefix"
        rm -rf "$prefix"
        micromamba create --quiet --yes --prefix "$prefix" --override-channels --channel conda-forge "$1=$2" >&2 ||
            die "micromamba could not install $1 $2"
        # The package's own folder would put other programs on PATH too.
        mkdir "$prefix/only"
        ln -s "../bin/$1" "$prefix/only/$1"
    fi
    export PATH=$prefix/only:$PATH
}
