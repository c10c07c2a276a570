"""What a user may choose about how a fit runs. None of it changes a result or a file."""

import threading
from contextlib import AbstractContextManager, ExitStack
from functools import cache
from typing import Any

from .._data._inputs import check_real

current: dict[str, Any] = {"replay_memory": "auto", "progress": False}


def settings(
    *, replay_memory: float | str | None = None, progress: bool | None = None
) -> AbstractContextManager:
    """Change how models are fitted in this process: from now on, or with `with` until the block ends.

    Parameters
    ----------
    replay_memory : the bytes that a model may keep about its iterations, to make requests fast. With
        "auto", the model's copy of the rows and this record together stay within four times the input or
        400 MB, whichever is larger. A model keeps the value under which it was last fitted or refitted.
    progress : show a bar on standard error while a fit takes longer than a second.

    Examples
    --------
    >>> import kmlib
    >>> with kmlib.settings(replay_memory=2e9):
    ...     model = kmlib.KMeans(2, random_state=0).fit([[0.0], [1.0], [9.0]])
    >>> sorted(model.cluster_centers_.ravel().tolist())
    [0.5, 9.0]
    """
    changes: dict[str, Any] = {} if progress is None else {"progress": bool(progress)}
    if replay_memory is not None:
        automatic = isinstance(replay_memory, str) and replay_memory == "auto"
        name = "replay_memory, unless 'auto',"
        changes["replay_memory"] = "auto" if automatic else check_real(name, replay_memory, 0, float("inf"))
    restore = ExitStack()
    restore.callback(current.update, {name: current[name] for name in changes})
    current.update(changes)
    return restore


@cache
def _bar_class() -> Any:
    from tqdm import tqdm

    class Bar(tqdm):
        monitor_interval = 0

    Bar.set_lock(threading.RLock())  # tqdm's own lock would fix the host's multiprocessing start method
    return Bar


def progress_bar(title: str, total: int) -> Any:
    """A bar that appears after a second, if the user asked for progress; otherwise None."""
    return _bar_class()(desc=title, total=total, delay=1, leave=False) if current["progress"] else None
