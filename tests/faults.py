"""Faults of the system, for a program under test."""

import resource
import signal


def files_up_to(size, kills=False):
    """For preexec_fn: a write past `size` bytes fails, as on a full disk, or else kills the process."""

    def limit():
        signal.signal(signal.SIGXFSZ, signal.SIG_DFL if kills else signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))

    return limit
