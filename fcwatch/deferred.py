"""Puts off an import that a library makes at its top but hardly ever uses."""

import importlib
import sys
from types import ModuleType
from typing import Any


def defer(name: str) -> None:
    """Have `import package.module` load the module only when something in it is first used.

    importlib's LazyLoader cannot: on Python 3.11 the import statement itself sets it off.
    """
    if name in sys.modules:
        return

    def load(attribute: str) -> Any:
        if sys.modules.get(name) is stand_in:
            del sys.modules[name]
        return getattr(importlib.import_module(name), attribute)

    package, _, module = name.rpartition(".")
    stand_in = sys.modules[name] = ModuleType(name)
    vars(stand_in)["__getattr__"] = load
    setattr(importlib.import_module(package), module, stand_in)
