"""The memory and the cores that this process may use."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath

import psutil
lazy from joblib import cpu_count  # honours affinity and a container's quota

OWN_CGROUPS = Path("/proc/self/cgroup")
CGROUP_ROOT = Path("/sys/fs/cgroup")


def _cgroup_limits() -> Iterator[int]:
    """A container's limit lies in the root cgroup, and a Slurm job's in its own or one above."""
    for line in OWN_CGROUPS.read_text().splitlines() if OWN_CGROUPS.exists() else ():
        _, controllers, own = line.split(":", 2)
        if not controllers:  # cgroups version 2
            root, name = CGROUP_ROOT, "memory.max"
        elif "memory" in controllers.split(","):
            root, name = CGROUP_ROOT / "memory", "memory.limit_in_bytes"
        else:
            continue
        group = PurePosixPath(own.lstrip("/"))
        for level in group, *group.parents:
            with suppress(OSError, ValueError):  # no file, or "max": no limit at this level
                yield int((root / level / name).read_text())


def free_bytes() -> int:
    held = psutil.Process().memory_info().rss
    left = (max(limit - held, 0) for limit in _cgroup_limits())
    return min([psutil.virtual_memory().available, *left])


def usable_cores() -> int:
    granted = os.environ.get("SLURM_CPUS_PER_TASK", "")
    return min(cpu_count(), max(int(granted), 1)) if granted.isdecimal() else cpu_count()
