"""What Landlock leaves open, closed with Linux namespaces and capabilities.

Landlock does not govern `chmod`, `utime` or extended attributes, and `/dev/shm` is shared by
all. A view of the file system that is read-only but for the runner's own folder settles both.
"""

import ctypes
import os
from pathlib import Path

CLONE_NEWNS = 0x00020000
CLONE_NEWIPC = 0x08000000
CLONE_NEWUSER = 0x10000000
CLONE_NEWNET = 0x40000000
MS_BIND = 0x1000
MS_REC = 0x4000
MS_SLAVE = 0x80000
SYS_MOUNT_SETATTR = 442
AT_FDCWD = -100
AT_RECURSIVE = 0x8000
MOUNT_ATTR_RDONLY = 1
CAPABILITY_VERSION = 0x20080522
CAP_DAC_READ_SEARCH = 2

SHARED_MEMORY = Path("/dev/shm")

_libc = ctypes.CDLL(None, use_errno=True)


def isolate(writable: Path, *, network: bool) -> bool:
    """Enter namespaces of our own. False where they are not allowed, as in many containers."""
    user, group = os.geteuid(), os.getegid()
    flags = CLONE_NEWNS | CLONE_NEWIPC | (0 if network else CLONE_NEWNET)
    shared_memory = writable / "shm"
    shared_memory.mkdir()
    try:
        if not _permitted(flags, user, group):
            return False
        _enter(flags, user, group)
        _mount(writable, writable, MS_BIND)
        _mount(shared_memory, SHARED_MEMORY, MS_BIND)
        _set_read_only(Path("/"), True, AT_RECURSIVE)
    except OSError:
        return False
    _set_read_only(writable, False)
    _set_read_only(SHARED_MEMORY, False)
    return True


def drop_capabilities() -> None:
    """Keep none, except that root may still read files that other users own."""
    kept = 1 << CAP_DAC_READ_SEARCH if os.geteuid() == 0 else 0
    header = (ctypes.c_uint32 * 2)(CAPABILITY_VERSION, 0)
    held = (ctypes.c_uint32 * 6)()
    _check(_libc.capget(header, held))
    kept &= held[1]
    _check(_libc.capset(header, (ctypes.c_uint32 * 6)(kept, kept)))


def _permitted(flags: int, user: int, group: int) -> bool:
    """Try in a child: some systems let a namespace be entered, but then deny its set-up."""
    child = os.fork()
    if child == 0:
        status = 1
        try:
            _enter(flags, user, group)
            status = 0
        finally:
            os._exit(status)
    return os.waitpid(child, 0)[1] == 0


def _enter(flags: int, user: int, group: int) -> None:
    _check(_libc.unshare(flags if user == 0 else flags | CLONE_NEWUSER))
    if user != 0:
        Path("/proc/self/setgroups").write_text("deny")
        Path("/proc/self/uid_map").write_text(f"{user} {user} 1")
        Path("/proc/self/gid_map").write_text(f"{group} {group} 1")
    # From here on, no mount made by this process reaches the host.
    _mount(Path("/"), Path("/"), MS_REC | MS_SLAVE)


def _mount(source: Path, target: Path, flags: int) -> None:
    _check(_libc.mount(bytes(source), bytes(target), None, ctypes.c_ulong(flags), None))


def _set_read_only(path: Path, read_only: bool, flags: int = 0) -> None:
    change = (MOUNT_ATTR_RDONLY, 0) if read_only else (0, MOUNT_ATTR_RDONLY)
    attributes = (ctypes.c_uint64 * 4)(*change)
    number, here, how, size = map(
        ctypes.c_long, (SYS_MOUNT_SETATTR, AT_FDCWD, flags, ctypes.sizeof(attributes))
    )
    _check(_libc.syscall(number, here, bytes(path), how, attributes, size))


def _check(result: int) -> None:
    if result < 0:
        number = ctypes.get_errno()
        raise OSError(number, os.strerror(number))
