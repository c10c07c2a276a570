"""Forks, access lists and full disks, for the tests of files and stores."""

import multiprocessing
import os
import random
import signal
import stat
import struct
import sys
import time
from contextlib import contextmanager

import pytest

unix_only = pytest.mark.skipif(sys.platform == "win32", reason="needs forks, links and owners")


def in_a_fork(function, *args):
    process = multiprocessing.get_context("fork").Process(target=function, args=args, daemon=True)
    process.start()
    return process


def ended(process):
    process.join(600)
    return process.exitcode


def run_while_killing(work, progress, milestones):
    """Run `work(job)` in four forks, restart a random one at each milestone, and count those cut short."""
    rng, workers, kills = random.Random(0), [in_a_fork(work, job) for job in range(4)], 0
    for milestone in milestones:
        while sum(progress) < milestone and any(worker.is_alive() for worker in workers):
            time.sleep(0.004 * rng.random())
        job = rng.randrange(4)
        workers[job].kill()
        assert ended(workers[job]) in (0, -signal.SIGKILL)
        kills += workers[job].exitcode != 0
        workers[job] = in_a_fork(work, job)
    assert [ended(worker) for worker in workers] == [0] * 4
    return kills


def grant_reading(path, kind, user):
    """What `setfacl` does. The kind is "access", or "default" for a folder's new files."""
    nobody = 2**32 - 1
    entries = [(1, 6, nobody), (2, 4, user), (4, 4, nobody), (16, 4, nobody), (32, 0, nobody)]
    packed = struct.pack("<I", 2) + b"".join(struct.pack("<HHI", *entry) for entry in entries)
    try:
        os.setxattr(path, f"system.posix_acl_{kind}", packed)
    except (AttributeError, OSError):
        pytest.skip("needs POSIX access lists")


def access_of(path):
    name = "system.posix_acl_access"
    return stat.S_IMODE(os.stat(path).st_mode), os.getxattr(path, name) if name in os.listxattr(
        path
    ) else None


def bytes_in(folder):
    return b"".join(path.read_bytes() for path in folder.iterdir() if path.is_file())


@contextmanager
def disk_that_ends_at(size):
    """Any write of this process beyond that offset fails, in the midst of a commit or its rollback too."""
    import resource

    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
