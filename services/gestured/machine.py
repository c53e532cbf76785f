"""What this process may use of the machine."""

import ctypes
import math
import os
import platform
import resource
from pathlib import Path

_MOST_FILES = 10_240
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3


def usable_cores() -> int:
    """The cores that this process may run on, within its container's quota."""
    cores = os.process_cpu_count() or 1
    quota = Path("/sys/fs/cgroup/cpu.max")
    allowed, period = quota.read_text().split() if quota.exists() else ("max", "1")
    return cores if allowed == "max" else min(cores, math.ceil(int(allowed) / int(period)))


def data_folder() -> Path:
    """Where this user's own models are kept."""
    return Path(os.environ.get("XDG_DATA_HOME") or Path.home() / ".local" / "share") / "gestured"


def allow_more_files() -> None:
    """The usual soft limit, 1,024, is fewer than the connections that a gateway may have."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    most = _MOST_FILES if hard == resource.RLIM_INFINITY else min(hard, _MOST_FILES)
    if 0 <= soft < most:
        resource.setrlimit(resource.RLIMIT_NOFILE, (most, hard))


def reuse_freed_memory(up_to: int) -> None:
    """Stop glibc returning each large buffer to the kernel, only to fault it in again next time."""
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_MMAP_THRESHOLD, up_to)
        libc.mallopt(_M_TRIM_THRESHOLD, 2 * up_to)
