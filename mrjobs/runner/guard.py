"""The small parent of every runner, which makes sure that nothing outlives it.

The guard holds one end of a socket, the lifeline. When the other end closes (because the agent
wants the runner gone, or has itself been killed) or the runner dies, the guard kills whatever the
script started, reports how the runner ended, and exits. It is outside the runner's confinement,
so a script cannot signal it.
"""

import contextlib
import os
import select
import signal
import sys

PR_SET_PDEATHSIG = 1
PR_SET_CHILD_SUBREAPER = 36


def fork_under_guard(lifeline: int, channel: int) -> None:
    """Return in a new child process. The calling process stays behind as its guard."""
    # Orphans then become the guard's children, even those that left the process group.
    _prctl(PR_SET_CHILD_SUBREAPER, 1)
    runner = os.fork()
    if runner == 0:
        os.close(lifeline)
        _prctl(PR_SET_PDEATHSIG, signal.SIGKILL)
        return
    try:
        os.close(channel)
        status = _await_end(runner, lifeline)
        _kill_descendants()
        os.write(lifeline, str(os.waitstatus_to_exitcode(status)).encode())
    finally:
        os.killpg(0, signal.SIGKILL)


def _await_end(runner: int, lifeline: int) -> int:
    woken, waker = os.pipe()
    os.set_blocking(waker, False)
    signal.set_wakeup_fd(waker)
    signal.signal(signal.SIGCHLD, lambda *_: None)
    # An unconfined script may signal its whole group.
    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        signal.signal(number, signal.SIG_IGN)
    events = select.poll()
    events.register(woken, select.POLLIN)
    events.register(lifeline, select.POLLIN)
    while True:
        ended, status = os.waitpid(-1, os.WNOHANG)
        if ended == runner:
            return status
        if ended:
            continue
        if any(descriptor == lifeline for descriptor, _ in events.poll()):
            os.kill(runner, signal.SIGKILL)
            return os.waitpid(runner, 0)[1]
        os.read(woken, 4096)


def _kill_descendants() -> None:
    with contextlib.suppress(ChildProcessError):
        os.waitpid(-1, os.WNOHANG)  # Usually there are none, and the import is saved.
        import psutil

        while True:
            for child in psutil.Process().children(recursive=True):
                with contextlib.suppress(psutil.Error):
                    child.kill()
            os.wait()
            while os.waitpid(-1, os.WNOHANG)[0]:
                pass


def _prctl(option: int, value: int) -> None:
    if sys.platform == "linux":
        import ctypes

        ctypes.CDLL(None).prctl(option, *map(ctypes.c_ulong, (value, 0, 0, 0)))
