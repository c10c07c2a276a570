"""The state of a pipeline that holds its rows, and the one place where it changes, all or nothing."""

import threading
import warnings
from collections.abc import Callable
from typing import Any

from .._model._state import _STATES
from ._chain import Chain, Plan, Request
from ._mirrors import Mirror, branches, leaves
from ._stable_chain import chain_for


class Holding:
    """A chain, and the steps of the pipeline, which mirror it."""

    def __init__(self, chain: Chain) -> None:
        self.chain = chain
        self.lock = threading.RLock()
        self.mirrors: list[Mirror] = []
        # While a request is being applied: what makes the state whole, should it stop here.
        self.repair: Callable[[], None] | None = None
        _STATES.add(self)  # type: ignore[arg-type]

    def mirror(self, steps: list) -> None:
        self.mirrors = [Mirror(step) for step in leaves([step for _, step in steps])]
        self._steps, self._branches = list(steps), list(branches(steps))
        self.show()

    def is_mirrored_by(self, steps: list) -> bool:
        """Whether these are still the same step objects, at every depth."""
        return list(steps) == self._steps and all(
            list(getattr(holder, name)) == parts for holder, name, parts in self._branches
        )

    def show(self, everything: bool = False) -> None:
        for mirror, source in zip(self.mirrors, leaves(self.chain.steps), strict=True):
            if everything or mirror.source is not source:
                mirror.reflect(source)

    def settle(self) -> None:
        """Wait for a request that is under way, or clear up after one that was cut short."""
        with self.lock:
            if self.repair is not None:
                self.repair()
                self.repair = None

    def _refit(self) -> None:
        """The raw rows are always those from before a request or from after it, so all else is made anew."""
        with warnings.catch_warnings(action="ignore"):
            self.chain = chain_for(self.chain.recipe, self.chain.store.remaining()).fit()
        self.show(everything=True)

    def change(self, request: Request) -> Any:
        """Apply a request, and return its outcome."""
        old, outcome = self.chain, "refit"
        try:
            plan = self._plan(request)
            self.repair = self._refit
            if plan.replays:
                try:
                    outcome = old.ask_last(request, plan.added)
                except Exception:
                    self.repair = None  # the last step has undone its part, and nothing else has begun
                    raise
        except BaseException as error:
            old.store.unstage()
            if self.repair is None:
                error.add_note("The pipeline is as it was before this request.")
            raise
        if plan.chain.store is old.store:
            plan.chain.commit(request.gone, plan.staged)
        self.chain = plan.chain
        if self.chain.transformers is not old.transformers or self.chain.last is not old.last:
            self.show()
        self.repair = None
        return outcome

    def _plan(self, request: Request) -> Plan:
        old = self.chain
        if plan := old.plan_in_place(request):
            return plan
        table = old.store.remaining(request.gone)
        chain = chain_for(old.recipe, table if request.new is None else table.joined(request.new))
        with warnings.catch_warnings(action="ignore"):  # a warning may be set to raise, and stop an erasure
            return chain.plan_after(old, request)
