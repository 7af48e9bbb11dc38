"""The parts that a config can name.

A checkpoint holds only these names and plain options, so opening one imports nothing.
"""

import inspect
from collections.abc import Callable, Iterable, Mapping
from importlib import import_module
from pathlib import Path
from runpy import run_path
from typing import Any, Literal, TypeVar

from densecap.errors import InputError

Kind = Literal["encoder", "proposals", "captioner", "decoding"]
Factory = TypeVar("Factory", bound=Callable[..., Any])

PARTS: dict[Kind, dict[str, Callable[..., Any]]] = {
    "encoder": {},
    "proposals": {"given": lambda sizes: None},
    "captioner": {"none": lambda sizes: None},
    "decoding": {},
}


def register(kind: Kind, name: str) -> Callable[[Factory], Factory]:
    """Make a class available as `KIND=NAME`. Its keyword-only arguments become its options."""

    def add(factory: Factory) -> Factory:
        PARTS[kind][name] = factory
        return factory

    return add


def options(factory: Callable[..., Any]) -> list[inspect.Parameter]:
    parameters = inspect.signature(factory, eval_str=True).parameters.values()
    return [parameter for parameter in parameters if parameter.kind is parameter.KEYWORD_ONLY]


def build(kind: Kind, settings: Mapping[str, Any], *arguments: Any) -> Any:
    """Make the part that `settings` names, with the rest of `settings` as its options."""
    keywords = dict(settings)
    name = keywords.pop("name")
    if name not in PARTS[kind]:
        raise InputError(
            f"there is no {kind} part called {name!r}, only {', '.join(PARTS[kind])}. If it comes "
            "from a plug-in, name that module with --plugin (plugins=[...] in Python or training)"
        )
    known = {option.name: option.annotation for option in options(PARTS[kind][name])}
    for key, value in keywords.items():
        if key not in known:
            raise InputError(f"{kind}={name} has no option {key!r}, only: {', '.join(known)}")
        if known[key] in (int, float) and not (isinstance(value, int | known[key]) and value >= 0):
            raise InputError(f"{kind}.{key} must be a non-negative {known[key].__name__}")
    return PARTS[kind][name](*arguments, **keywords)


def load_plugins(plugins: Iterable[str]) -> None:
    """Run the user's modules, given by import name or as .py files, so that they register."""
    for plugin in plugins:
        if plugin.endswith(".py"):
            run_path(plugin, run_name=Path(plugin).stem)
            continue
        try:
            import_module(plugin)
        except ModuleNotFoundError as error:
            raise InputError(
                f"cannot import the plug-in {plugin!r} ({error}): install it, or give its .py file"
            ) from error
