"""macOS's `sysctl`, answered from Linux's /proc about real processes.

The structures are declared member by member after <sys/sysctl.h>, <sys/proc.h> and <sys/vm.h>, so the
offsets that the product uses are checked against a layout that ctypes works out.
"""

import ctypes
import errno
import os
from ctypes import POINTER, c_char, c_char_p, c_int, c_long, c_short, c_size_t, c_uint, c_uint64, c_void_p

# Set to a key of _DENIED, it puts a process and its children under that harness's sandbox profile.
SANDBOX = "STAND_IN_SEATBELT"
_DENIED = {"codex": ("list", "boot", "others"), "claude": ("boot", "others")}
# Apple's own programs hide their environment. These would come from Homebrew.
_UNRESTRICTED = ("python", "tmux", "git", "node", "fish", "nats-server", "zellij")
_TICKS = os.sysconf("SC_CLK_TCK")


def _structure(*groups):
    fields = [(name, kind) for kind, names in groups for name in names.split()]
    return type("Structure", (ctypes.Structure,), {"_fields_": fields})


_Timeval = _structure((c_long, "tv_sec"), (c_int, "tv_usec"))
_ExternProc = _structure(
    (_Timeval, "p_starttime"),
    (c_void_p, "p_vmspace p_sigacts"),
    (c_int, "p_flag"),
    (c_char, "p_stat"),
    (c_int, "p_pid p_oppid p_dupfd"),
    (c_void_p, "user_stack exit_thread"),
    (c_int, "p_debugger sigwait p_estcpu p_cpticks p_pctcpu"),
    (c_void_p, "p_wchan p_wmesg"),
    (c_uint, "p_swtime p_slptime"),
    (_Timeval * 2, "p_realtimer"),
    (_Timeval, "p_rtime"),
    (c_uint64, "p_uticks p_sticks p_iticks"),
    (c_int, "p_traceflag"),
    (c_void_p, "p_tracep"),
    (c_int, "p_siglist"),
    (c_void_p, "p_textvp"),
    (c_int, "p_holdcnt p_sigmask p_sigignore p_sigcatch"),
    (c_char, "p_priority p_usrpri p_nice"),
    (c_char * 17, "p_comm"),
    (c_void_p, "p_pgrp p_addr"),
    (c_short, "p_xstat p_acflag"),
    (c_void_p, "p_ru"),
)
_Pcred = _structure(
    (c_char * 72, "pc_lock"), (c_void_p, "pc_ucred"), (c_int, "p_ruid p_svuid p_rgid p_svgid p_refcnt")
)
_Ucred = _structure((c_int, "cr_ref cr_uid"), (c_short, "cr_ngroups"), (c_uint * 16, "cr_groups"))
_Vmspace = _structure((c_int, "dummy"), (c_void_p, "dummy2"), (c_int * 5, "dummy3"), (c_void_p * 3, "dummy4"))
_Eproc = _structure(
    (c_void_p, "e_paddr e_sess"),
    (_Pcred, "e_pcred"),
    (_Ucred, "e_ucred"),
    (_Vmspace, "e_vm"),
    (c_int, "e_ppid e_pgid"),
    (c_short, "e_jobc"),
    (c_int, "e_tdev e_tpgid"),
    (c_void_p, "e_tsess"),
    (c_char * 8, "e_wmesg"),
    (c_int, "e_xsize"),
    (c_short, "e_xrssize e_xccount e_xswrss"),
    (c_int, "e_flag"),
    (c_char * 12, "e_login"),
    (c_int * 4, "e_spare"),
)
KinfoProc = _structure((_ExternProc, "kp_proc"), (_Eproc, "kp_eproc"))


def denies(what):
    return what in _DENIED.get(os.environ.get(SANDBOX), ())


def is_out_of_reach(pid):
    """Whether that is a process outside the sandbox that we are in."""
    if not denies("others") or pid == os.getpid():
        return False
    try:
        return f"{SANDBOX}=".encode() not in _read(f"{pid}/environ")
    except OSError as error:
        return error.errno not in (errno.ENOENT, errno.ESRCH)


def _read(name):
    with open(f"/proc/{name}", "rb", buffering=0) as file:
        return file.readall()


def _program(pid):
    return os.fsencode(os.readlink(f"/proc/{pid}/exe"))


def _rows(pids, group=None):
    booted = int(_read("stat").partition(b"btime ")[2].split()[0])
    for pid in pids:
        try:
            head, _, tail = _read(f"{pid}/stat").rpartition(b")")
        except OSError:
            continue
        fields = tail.split()
        if not fields or group not in (None, int(fields[2])):
            continue
        row = KinfoProc()
        process, extra = row.kp_proc, row.kp_eproc
        seconds, ticks = divmod(int(fields[19]), _TICKS)
        process.p_starttime = _Timeval(booted + seconds, ticks * 1_000_000 // _TICKS)
        process.p_stat = 5 if fields[0] in b"ZX" and int(fields[17]) <= 1 else 2
        process.p_pid = pid
        try:
            # The file that runs, not the link or script that was named, nor a title that it took.
            process.p_comm = os.path.basename(_program(pid))[:16]
        except OSError:
            process.p_comm = head.partition(b"(")[2][:16]
        extra.e_ppid, extra.e_pgid, extra.e_tpgid = int(fields[1]), int(fields[2]), max(int(fields[5]), 0)
        yield bytes(row)


def _arguments(pid):
    if is_out_of_reach(pid):
        raise OSError(errno.EPERM, "denied")
    try:
        program, words, variables = _program(pid), _read(f"{pid}/cmdline"), _read(f"{pid}/environ")
    except OSError:
        raise OSError(errno.EINVAL, "ended, or another user's") from None
    data = words.count(b"\0").to_bytes(4, "little") + program + b"\0" * (8 - len(program) % 8) + words
    folder, name = os.path.split(os.fsdecode(program))
    if folder in ("/bin", "/usr/bin") and not name.startswith(_UNRESTRICTED):
        return data
    return data + variables + b"\0\0ptr_munge=\0main_stack=\0"


def _value(name):
    match name:
        case [1, 14, 1, pid]:
            return b"".join(_rows([pid]))
        case [1, 14, 0, 0] if denies("list"):
            raise OSError(errno.EPERM, "denied")
        case [1, 14, 0 | 2 as selector, group]:
            pids = [int(each) for each in os.listdir("/proc") if each.isdigit()]
            return b"".join(_rows(pids, group if selector else None))
        case [1, 49, pid]:
            return _arguments(pid)
        case b"kern.bootsessionuuid" if denies("boot"):
            raise OSError(errno.EPERM, "denied")
        case b"kern.bootsessionuuid":
            return _read("sys/kernel/random/boot_id").strip().upper() + b"\0"
    raise OSError(errno.ENOENT, "no such name")


def _answer(name, buffer, size):
    size = ctypes.cast(size, POINTER(c_size_t))
    try:
        value = _value(name)
        if buffer is not None and len(value) > size[0]:
            raise OSError(errno.ENOMEM, "too small")
    except OSError as error:
        ctypes.set_errno(error.errno)
        return -1
    if buffer is not None:
        ctypes.memmove(buffer, value, len(value))
    size[0] = len(value)
    return 0


class Libc:
    """Plain functions, since an interrupt that strikes inside a C callback would be lost."""

    @staticmethod
    def sysctl(name, length, buffer, size, _new, _new_size):
        return _answer(ctypes.cast(name, POINTER(c_int))[:length], buffer, size)

    @staticmethod
    def sysctlbyname(name, buffer, size, _new, _new_size):
        return _answer(c_char_p(name).value, buffer, size)
