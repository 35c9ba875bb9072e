"""Results that several models share, with a record of what each one cost and was built from."""

import time
from collections.abc import Callable, Hashable, Iterable
from copy import copy
from dataclasses import dataclass, field
from typing import Any, Protocol, TypeVar

Value = TypeVar("Value")
Key = tuple[Hashable, Hashable]


class Keyed(Protocol):
    """A component, as far as the cache needs to know it."""

    def key(self) -> str: ...


@dataclass
class Record:
    """How one result came about."""

    component: Keyed | None
    """The smoother or source whose result it is. None for an intermediate step."""
    seconds: float = 0.0
    """Without the time of the results that it asked for."""
    uses: set[Key] = field(default_factory=set)
    """The keys of the results that it asked for, at any depth."""
    askers: set[type] = field(default_factory=set)
    """The classes of the components that have asked for it."""


class Cache:
    """Computes each result once. Its records outlive the results, which can be freed.

    Each is kept under `(scope, key)`, so that the results for two texts can share one account.
    """

    def __init__(self, scope: Hashable = None) -> None:
        self.scope = scope
        self.values: dict[Key, Any] = {}
        self.records: dict[Key, Record] = {}
        self._running: list[Record] = []

    def inner(self) -> "Cache":
        """The same cache, in another scope."""
        other = copy(self)
        other.scope = (self.scope,)
        return other

    def get(
        self, name: Hashable, compute: Callable[[], Value], component: Keyed | None = None
    ) -> Value:
        if (key := (self.scope, name)) not in self.values:
            start = time.perf_counter()
            self._running.append(record := Record(component))
            try:
                self.values[key] = compute()
            finally:
                self._running.pop()
            elapsed = time.perf_counter() - start
            record.seconds += elapsed
            self.records[key] = record
            for outer in self._running[-1:]:
                outer.seconds -= elapsed
        for outer in self._running:
            outer.uses |= {key, *self.records[key].uses}
        askers = [type(outer.component) for outer in self._running if outer.component]
        self.records[key].askers.update(askers[-1:])
        return self.values[key]

    def behind(self, name: Hashable) -> dict[Key, Record]:
        """The records of a result and of all that it was built from, in the order of building."""
        wanted = {(self.scope, name), *self.records[self.scope, name].uses}
        return {key: record for key, record in self.records.items() if key in wanted}

    def keeping(self, holds: Callable[[Hashable, Record], bool]) -> "Cache":
        """A new cache, with some of the models and thesauri of this scope.

        One stays if `holds(name, record)` is true of it and of all that it was built from.
        """
        other = Cache(self.scope)
        other.records = dict(self.records)
        for key, value in self.values.items():
            own = key[0] == self.scope and self.records[key].component
            if own and all(holds(n, record) for (_, n), record in self.behind(key[1]).items()):
                other.values[key] = value
        return other

    def release(self, done: Iterable[Keyed], later: Iterable[Keyed] = ()) -> None:
        """Free the results that the components still to come, `later`, will not ask for.

        The result of a listed component stays if `later` has that component. Any other result
        stays if `later` has a component of a class that asked for it.
        """
        later = list(later)
        classes, wanted = set(map(type, later)), {component.key() for component in later}
        listed = wanted | {component.key() for component in done}
        for key in list(self.values):
            if not (key[1] in wanted if key[1] in listed else classes & self.records[key].askers):
                del self.values[key]
