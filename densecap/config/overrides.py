"""Reading `key=value` arguments, in Hydra's grammar."""

from collections.abc import Sequence
from itertools import product
from typing import Any

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Override, Quote, QuotedString
from hydra.errors import HydraException

from densecap.errors import InputError


def parse(override: str) -> Override:
    return OverridesParser.create().parse_override(override)


def quoted(override: str) -> str:
    """Quote a value that Hydra would stumble on, such as a path with an accent or a bracket."""
    try:
        parse(override)
    except HydraException:
        key, equals, value = override.partition("=")
        if not equals:
            raise InputError(f"{override!r} is not a setting: write key=value") from None
        is_list = value.startswith("[") and value.endswith("]")
        items = [item.strip() for item in value[1:-1].split(",")] if is_list else [value]
        text = ",".join(QuotedString(item, Quote.single).with_quotes() for item in items)
        return f"{key}=[{text}]" if is_list else f"{key}={text}"
    return override


def key_of(override: str) -> str:
    return override.partition("=")[0].lstrip("+~")


def value_of(key: str, overrides: Sequence[str]) -> Any:
    """The last value given to `key`, or None."""
    values = [parse(quoted(each)).value() for each in overrides if key_of(each) == key]
    return values[-1] if values else None


def sweep(overrides: Sequence[str]) -> list[list[str]]:
    """Every combination of the swept values: `seed=0,1 blind=true,false` gives four jobs."""
    choices = []
    for text in map(quoted, overrides):
        override = parse(text)
        if override.is_discrete_sweep():
            key = override.get_key_element()
            choices.append([f"{key}={value}" for value in override.sweep_string_iterator()])
        else:
            choices.append([text])
    return [list(job) for job in product(*choices)]
