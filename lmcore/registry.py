"""Finding plugins, by entry point and by file. One that fails harms no other."""

import hashlib
import importlib.util
import sys
from collections.abc import Callable, Iterable
from functools import cache, partial
from importlib.metadata import entry_points
from pathlib import Path
from types import ModuleType

import pluggy

from lmcore import hookspecs
from lmcore.components.base import Component
from lmcore.components.classifier import Classifier
from lmcore.components.evaluator import Evaluator
from lmcore.components.smoother import Smoother
from lmcore.components.source import SimilaritySource
from lmcore.errors import InputError, did_you_mean

HOOKS: dict[str, type[Component]] = {
    "lmcore_smoothers": Smoother,
    "lmcore_similarity_sources": SimilaritySource,
    "lmcore_evaluators": Evaluator,
    "lmcore_classifiers": Classifier,
}


class Registry:
    """The installed plugins, and those in the given Python files."""

    def __init__(self, files: Iterable[Path] = ()) -> None:
        self.components: dict[str, dict[str, list[type[Component]]]] = {
            base.kind: {} for base in HOOKS.values()
        }
        self.origins: dict[type[Component], str] = {}
        self.failures: dict[str, str] = {}
        for entry in entry_points(group="lmcore"):
            self._add(entry.value, entry.load)
        for file in files:
            self._add(str(file), partial(_import_file, file))

    def get(self, kind: str, name: str) -> type[Component]:
        found = self.components[kind].get(name, [])
        if len(found) > 1:
            origins = " and ".join(self.origins[component] for component in found)
            raise InputError(f"the {kind} '{name}' is defined by {origins}. Rename or remove one.")
        if not found:
            failed = "".join(
                f"\n  The plugin {origin} failed to load: {reason}"
                for origin, reason in self.failures.items()
            )
            hint = did_you_mean(name, self.components[kind])
            raise InputError(f"unknown {kind} '{name}'. {hint}{failed}")
        return found[0]

    def _add(self, origin: str, load: Callable[[], object]) -> None:
        try:
            announced = _announced(load())
        except (Exception, SystemExit) as error:
            self.failures[origin] = f"{type(error).__name__}: {error}"
            return
        for component in announced:
            if component not in self.origins:
                self.origins[component] = origin
                self.components[component.kind].setdefault(component.name, []).append(component)


@cache
def installed() -> Registry:
    """The plugins that entry points announce."""
    return Registry()


def _announced(plugin: object) -> list[type[Component]]:
    """Each plugin gets its own manager, so that a faulty hook is laid at the right door."""
    manager = pluggy.PluginManager("lmcore")
    manager.add_hookspecs(hookspecs)
    manager.register(plugin)
    try:
        manager.check_pending()
    except pluggy.PluginValidationError:
        unknown = next(name for name in vars(manager.hook) if name not in HOOKS)
        raise InputError(f"unknown hook '{unknown}'. {did_you_mean(unknown, HOOKS)}") from None
    components = []
    for hook, base in HOOKS.items():
        for answer in getattr(manager.hook, hook)():
            if not isinstance(answer, list | tuple):
                raise InputError(f"{hook} should return a list of classes")
            for component in answer:
                if not (isinstance(component, type) and issubclass(component, base)):
                    raise InputError(f"{hook} gave {component!r}, not a {base.__name__} subclass")
                if not component.name:
                    raise InputError(f'{component.__name__} needs a name: add name = "..."')
                components.append(component)
    if not components:
        raise InputError(
            f"it announces nothing. Put @lmcore.hookimpl on a function named {' or '.join(HOOKS)}"
        )
    return components


def _import_file(path: Path) -> ModuleType:
    # A name of its own: a plugin called json.py must not replace the real module.
    digest = hashlib.sha256(bytes(path.resolve())).hexdigest()[:12]
    spec = importlib.util.spec_from_file_location(f"lmcore_local_{digest}", path)
    if spec is None or spec.loader is None:
        raise InputError("a local plugin is a .py file")
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module
