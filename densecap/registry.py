"""The components that a config can name, and their options.

A checkpoint holds only these names and plain options, so opening one imports nothing.
"""

import inspect
import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from runpy import run_path
from typing import Annotated, Any, Literal, NamedTuple, get_args, get_origin

from densecap.errors import InputError, require

Kind = Literal[
    "model",
    "encoder",
    "proposals",
    "captioner",
    "objective",
    "decoding",
    "tokenizer",
    "features",
    "source",
    "callback",
]
Settings = Mapping[str, Any]  # a component's `name`, and its options

PARTS: dict[Kind, dict[str, Callable[..., Any]]] = {kind: {} for kind in get_args(Kind)}


@dataclass(frozen=True)
class Range:
    """The values that an option takes, both ends included: `Annotated[int, Range(1, 64)]`."""

    low: float = -math.inf
    high: float = math.inf


# A checkpoint may be a stranger's, so what prediction loops over or allocates by has an upper end.
Count = Annotated[int, Range(0, 4096)]
Size = Annotated[int, Range(1, 4096)]
Share = Annotated[float, Range(0, 1)]
Weight = Annotated[float, Range(0)]
# A file, folder or published name that only training opens. Checkpoints do not keep its path.
Location = Annotated[str, "location"]


class Option(NamedTuple):
    type: Any
    default: Any  # `inspect.Parameter.empty` where there is none
    notes: tuple[Any, ...]  # what `Annotated` adds to the type


def register[F: Callable[..., Any]](kind: Kind, name: str) -> Callable[[F], F]:
    """Make a class available as `KIND=NAME`. Its keyword-only arguments become its options."""
    require(kind in PARTS, f"{name!r} cannot be registered as {kind!r}, only: {', '.join(PARTS)}")

    def add(factory: F) -> F:
        # Checkpoints know a component by its name alone. A module may run again, though.
        owner = PARTS[kind].get(name, factory).__module__
        is_again = owner == factory.__module__ and not (name in PARTS[kind] and _is_ours(owner))
        require(is_again, f"{kind}={name} is already registered by {owner}: choose another name")
        PARTS[kind][name] = factory
        return factory

    return add


def _is_ours(module: str) -> bool:
    return module.startswith("densecap.")


def find(kind: Kind, settings: Settings) -> Any:
    """The class that `settings` names."""
    if (name := settings["name"]) not in PARTS[kind]:
        raise InputError(
            f"there is no {kind} part called {name!r}, only {', '.join(PARTS[kind]) or 'none'}. If "
            "it comes from a plug-in, name that module with --plugin (plugins=[...] in Python or "
            "training)"
        )
    return PARTS[kind][name]


def options(factory: Callable[..., Any]) -> dict[str, Option]:
    found = {}
    for name, parameter in inspect.signature(factory, eval_str=True).parameters.items():
        if parameter.kind is parameter.KEYWORD_ONLY:
            hint = Any if parameter.annotation is parameter.empty else parameter.annotation
            plain, *notes = get_args(hint) if get_origin(hint) is Annotated else [hint]
            found[name] = Option(plain, parameter.default, tuple(notes))
    return found


def checked_options(kind: Kind, settings: Settings) -> dict[str, Any]:
    """The options in `settings`, if the component has them and they lie in their ranges."""
    known = options(find(kind, settings))
    given = {key: value for key, value in settings.items() if key != "name"}
    for key, value in given.items():
        if key not in known:
            raise InputError(
                f"{kind}={settings['name']} has no option {key!r}, only: {', '.join(known)}"
            )
        _check_number(f"{kind}.{key}", value, known[key])
    return given


def _check_number(name: str, value: Any, option: Option) -> None:
    types = get_args(option.type) or [option.type]
    limits = next((note for note in option.notes if isinstance(note, Range)), None)
    if not (limits or option.type in (int, float)) or (value is None and type(None) in types):
        return
    whole, limits = float not in types, limits or Range()
    if not isinstance(value, int if whole else int | float):
        raise InputError(f"{name} is {value!r:.40}, and must be a {'whole ' * whole}number")
    require(value >= limits.low, f"{name} is {value}, and must be at least {limits.low:,}")
    require(value <= limits.high, f"{name} is {value}, and the limit is {limits.high:,}")


def build(kind: Kind, settings: Settings, *arguments: Any) -> Any:
    """Make the component that `settings` names, with the rest of `settings` as its options."""
    return find(kind, settings)(*arguments, **checked_options(kind, settings))


def without_paths(kind: Kind, settings: Settings) -> dict[str, Any]:
    """The settings as a checkpoint keeps them: a `Location` on this machine by its last part."""
    stored = dict(settings)
    for key, option in options(find(kind, settings)).items():
        if "location" in option.notes and key in stored and Path(stored[key]).exists():
            stored[key] = Path(stored[key]).name
    return stored


def load_plugins(plugins: Iterable[str]) -> None:
    """Run the user's modules, given by import name or as .py files, so that they register."""
    for plugin in plugins:
        try:
            if plugin.endswith(".py"):
                run_path(plugin, run_name=Path(plugin).stem)
            else:
                import_module(plugin)
        except ModuleNotFoundError as error:
            cure = (
                "install what it needs"
                if plugin.endswith(".py")
                else "install it, or give its .py file"
            )
            raise InputError(f"cannot import the plug-in {plugin!r} ({error}): {cure}") from error
