"""A runner restricts itself with Landlock, for good, before any thread or script starts.

The binding knows only file rules. The kernel's newer ones (TCP, signals, sockets) go through the
same system calls with longer structures, which are declared here.
"""

import contextlib
import ctypes
import functools
import os
import stat
import sys
from collections.abc import Iterable
from pathlib import Path

from mrjobs.runner.syscalls import calls_here, restrict_calls
from mrjobs.runner.wire import Rules

ABI_TCP = 4
ABI_SIGNALS = 6  # Linux 6.12: the first that keeps all our promises.
ABI_UNIX_SOCKETS = 9

RULE_PATH = 1
RULE_PORT = 2
BIND_TCP = 1 << 0
CONNECT_TCP = 1 << 1
SCOPE_ABSTRACT_SOCKETS = 1 << 0
SCOPE_SIGNALS = 1 << 1
RESOLVE_UNIX = 1 << 16

DEVICES = (b"/dev/null", b"/dev/zero", b"/dev/full", b"/dev/random", b"/dev/urandom")


@functools.cache
def landlock_abi() -> int:
    """The kernel's Landlock version, or 0 if it has none."""
    if sys.platform != "linux":
        return 0
    import landlock

    ctypes.set_errno(0)
    try:
        return int(landlock.landlock_abi_version())
    except (OSError, ValueError):
        return 0


def can_confine() -> bool:
    return landlock_abi() >= ABI_SIGNALS and calls_here() is not None


def confine(folder: Path, rules: Rules) -> None:
    """Apply as much as this kernel can. `folder` holds `given`, to read, and `work`, to write."""
    work = folder / "work"
    if landlock_abi():
        from mrjobs.runner.isolate import drop_capabilities, isolate

        isolated = isolate(work, network=bool(rules.ports))
        drop_capabilities()
        _restrict(folder, rules, isolated)
        if calls := calls_here():
            unix_sockets = landlock_abi() >= ABI_UNIX_SOCKETS
            restrict_calls(calls, metadata=isolated, unix_sockets=unix_sockets)
    os.chdir(work)


def _restrict(folder: Path, rules: Rules, isolated: bool) -> None:
    from landlock import FSAccess as Access

    ruleset = _Ruleset()
    devices = Access.MAKE_CHAR | Access.MAKE_BLOCK | Access.IOCTL_DEV
    read = Access.READ_FILE | Access.READ_DIR | Access.EXECUTE
    write = Access.READ_FILE | Access.WRITE_FILE | Access.TRUNCATE
    ruleset.allow((*rules.readable, bytes(folder / "given")), read)
    ruleset.allow(rules.listable, Access.READ_DIR)
    ruleset.allow(DEVICES, write)
    ruleset.allow([bytes(folder / "work")], ruleset.handled & ~int(devices))
    # `multiprocessing` needs it. If it is the host's own, its names at least stay unseen.
    shared_memory = write | Access.MAKE_REG | Access.REMOVE_FILE
    ruleset.allow([b"/dev/shm"], shared_memory | (Access.READ_DIR if isolated else 0))
    for port in rules.ports:
        ruleset.allow_port(port)
    ruleset.enforce()


class _Ruleset:
    def __init__(self) -> None:
        from landlock import FSAccess, plumbing

        abi = landlock_abi()
        self._calls = plumbing
        # The binding takes any leftover errno for a failure.
        ctypes.set_errno(0)
        self._for_files = int(FSAccess.all_file())
        self.handled = int(FSAccess.all()) | (RESOLVE_UNIX if abi >= ABI_UNIX_SOCKETS else 0)
        attributes = (ctypes.c_uint64 * 3)(
            self.handled,
            BIND_TCP | CONNECT_TCP if abi >= ABI_TCP else 0,
            SCOPE_ABSTRACT_SOCKETS | SCOPE_SIGNALS if abi >= ABI_SIGNALS else 0,
        )
        pointer = ctypes.cast(attributes, ctypes.POINTER(plumbing.RulesetAttr))
        self._descriptor = plumbing.get_create_ruleset()(pointer, ctypes.sizeof(attributes), 0)

    def allow(self, paths: Iterable[bytes], access: int) -> None:
        for path in paths:
            # What does not exist or cannot be reached needs no rule.
            with contextlib.suppress(FileNotFoundError, NotADirectoryError, PermissionError):
                self._allow(os.open(path, os.O_PATH | os.O_CLOEXEC), int(access) & self.handled)

    def allow_port(self, port: int) -> None:
        if landlock_abi() >= ABI_TCP:
            rule = (ctypes.c_uint64 * 2)(CONNECT_TCP, port)
            self._add(RULE_PORT, ctypes.cast(rule, ctypes.POINTER(self._calls.PathBeneathAttr)))

    def enforce(self) -> None:
        self._calls.get_prctl()(self._calls.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)
        self._calls.get_restrict_self()(self._descriptor, 0)
        os.close(self._descriptor)

    def _allow(self, descriptor: int, access: int) -> None:
        try:
            if not stat.S_ISDIR(os.fstat(descriptor).st_mode):
                access &= self._for_files
            if access:
                self._add(RULE_PATH, ctypes.byref(self._calls.PathBeneathAttr(access, descriptor)))
        finally:
            os.close(descriptor)

    def _add(self, kind: int, rule: object) -> None:
        self._calls.get_add_rule()(self._descriptor, kind, rule, 0)
