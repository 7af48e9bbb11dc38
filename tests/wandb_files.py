"""Reading back what the W&B client wrote offline."""

import json
import struct
from dataclasses import dataclass
from pathlib import Path

from wandb.proto.wandb_internal_pb2 import Record

BLOCK, HEADER = 32768, 7
WHOLE, LAST = 1, 4


def records(path):
    """The file is a LevelDB log: blocks of fragments, each with a checksum, length and kind."""
    data, place, pending = path.read_bytes(), HEADER, b""
    while place + HEADER <= len(data):
        if (room := -place % BLOCK) < HEADER:
            place += room
        _, length, kind = struct.unpack_from("<IHB", data, place)
        pending += data[place + HEADER : place + HEADER + length]
        place += HEADER + length
        if kind in (WHOLE, LAST):
            yield Record.FromString(pending)
            pending = b""


def values(items):
    found = {}
    for item in items:
        *parents, key = item.nested_key or [item.key]
        place = found
        for parent in parents:
            place = place.setdefault(parent, {})
        place[key] = json.loads(item.value_json)
    return found


@dataclass
class Offline:
    folder: Path
    records: list

    def of(self, kind):
        return [getattr(each, kind) for each in self.records if each.HasField(kind)]

    @property
    def run(self):
        return self.of("run")[0]

    @property
    def history(self):
        return [values(row.item) for row in self.of("history")]

    @property
    def summary(self):
        rows = self.history + [values(each.update) for each in self.of("summary")]
        return {key: value for row in rows for key, value in row.items()}

    @property
    def artifacts(self):
        return {each.name: [f.path for f in each.manifest.contents] for each in self.of("artifact")}

    def table(self, key):
        table = json.loads((self.folder / "files" / self.summary[key]["path"]).read_text("utf-8"))
        return [dict(zip(table["columns"], row, strict=True)) for row in table["data"]]


def offline_runs(folder):
    paths = sorted(folder.glob("wandb/offline-run-*/*.wandb"))
    return [Offline(path.parent, list(records(path))) for path in paths]
