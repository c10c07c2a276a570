"""A process's memory. `python -m benchmarks.peak ARGS` runs `kmlib ARGS`, then prints its peak in bytes."""

import re
import runpy
import sys
from pathlib import Path


def resident_bytes(peak: bool) -> int:
    """The resident size of this process, now or at its largest. Only Linux tells the two apart."""
    if sys.platform == "linux":  # there, getrusage inherits the parent's peak
        pattern = r"VmHWM:\s*(\d+)" if peak else r"VmRSS:\s*(\d+)"
        return 1024 * int(re.findall(pattern, Path("/proc/self/status").read_text())[0])
    import resource

    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss


if __name__ == "__main__":
    try:
        runpy.run_module("kmlib", run_name="__main__")
    finally:
        print(resident_bytes(peak=True))
