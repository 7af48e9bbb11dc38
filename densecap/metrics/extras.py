"""The metrics that are given only on request."""

from dataclasses import dataclass
from typing import Any

from densecap.errors import InputError
from densecap.metrics.protocols import Protocol


@dataclass(frozen=True)
class Extras:
    average_recall: bool = False

    def check(self, protocol: Protocol) -> None:
        if self.average_recall and protocol.unit != "event":
            raise InputError(f"the {protocol.name} protocol ignores times, so it has no recall")

    def similarities(self) -> dict[str, Any]:
        return {}

    def measures(self, *args: Any) -> tuple[dict[str, Any], dict[str, Any]]:
        return {}, {}

    def signature(self) -> dict[str, str]:
        return {}
