"""A seccomp filter for the few system calls that reach outside and that Landlock lets through."""

import ctypes
import errno
import platform
import socket
import struct
from typing import NamedTuple

PR_SET_SECCOMP = 22
SECCOMP_MODE_FILTER = 2
IPPROTO_MPTCP = 262
FIRST_X32_CALL = 0x40000000

_LOAD, _IF_EQUAL, _IF_AT_LEAST, _RETURN = 0x20, 0x15, 0x35, 0x06
_ALLOW, _DENY = 0x7FFF0000, 0x00050000 | errno.EPERM
_NUMBER, _ARCHITECTURE, _ARGUMENTS = 0, 4, 16  # Offsets in the kernel's `seccomp_data`.

# The newer calls have one number everywhere.
IO_URING_SETUP = 425  # Its operations would bypass this filter.
NEWER_METADATA = (452, 463, 466, 469)  # fchmodat2, setxattrat, removexattrat, file_setattr


class Calls(NamedTuple):
    architecture: int
    socket: int
    prlimit: int
    keyring: tuple[int, ...]
    metadata: tuple[int, ...]  # The chmod, chown, utime, setxattr and removexattr families.


KNOWN = {
    "x86_64": Calls(
        0xC000003E, 41, 302, (248, 249, 250),
        (90, 91, 268, 92, 93, 94, 260, 132, 235, 261, 280, 188, 189, 190, 197, 198, 199),
    ),
    "aarch64": Calls(
        0xC00000B7, 198, 261, (217, 218, 219), (52, 53, 54, 55, 88, 5, 6, 7, 14, 15, 16)
    ),
}  # fmt: skip


def calls_here() -> Calls | None:
    return KNOWN.get(platform.machine()) if struct.calcsize("P") == 8 else None


def restrict_calls(calls: Calls, *, metadata: bool, unix_sockets: bool) -> None:
    """`metadata` and `unix_sockets` leave those open, for when something finer governs them."""
    denied = [IO_URING_SETUP, *calls.keyring]
    if not metadata:
        denied += (*calls.metadata, *NEWER_METADATA)
    program = [
        _step(_LOAD, _ARCHITECTURE),
        *_deny_if(_IF_EQUAL, calls.architecture, negated=True),
        _step(_LOAD, _NUMBER),
        *_deny_if(_IF_AT_LEAST, FIRST_X32_CALL),
        *(step for number in denied for step in _deny_if(_IF_EQUAL, number)),
        # Lowering another process's limits would kill it as surely as a signal.
        *_deny_argument(calls.prlimit, 0, 0, negated=True),
        # Landlock's rules for TCP do not cover its multipath form.
        *_deny_argument(calls.socket, 2, IPPROTO_MPTCP),
        *([] if unix_sockets else _deny_argument(calls.socket, 0, socket.AF_UNIX)),
        _step(_RETURN, _ALLOW),
    ]
    code = ctypes.create_string_buffer(b"".join(program))
    header = struct.pack("HP", len(program), ctypes.addressof(code))
    libc = ctypes.CDLL(None, use_errno=True)
    if libc.prctl(PR_SET_SECCOMP, ctypes.c_ulong(SECCOMP_MODE_FILTER), header, None, None):
        raise OSError(ctypes.get_errno(), "cannot install a seccomp filter")


def _deny_argument(call: int, index: int, value: int, *, negated: bool = False) -> list[bytes]:
    check = [_step(_LOAD, _ARGUMENTS + 8 * index), *_deny_if(_IF_EQUAL, value, negated=negated)]
    return [_step(_LOAD, _NUMBER), _step(_IF_EQUAL, call, if_false=len(check)), *check]


def _deny_if(test: int, value: int, *, negated: bool = False) -> list[bytes]:
    return [_step(test, value, int(negated), int(not negated)), _step(_RETURN, _DENY)]


def _step(operation: int, value: int, if_true: int = 0, if_false: int = 0) -> bytes:
    """One instruction. A test skips `if_true` or `if_false` of those that follow."""
    return struct.pack("HBBI", operation, if_true, if_false, value)
