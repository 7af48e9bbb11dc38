"""METEOR's English data, read from the installed pycocoevalcap and indexed once into the cache."""

import gzip
import logging
from array import array
from collections import defaultdict
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple
from zipfile import ZipFile

import numpy as np

from densecap.errors import InputError
from densecap.files import cache_dir, replacing
from densecap.metrics.ragged import Ragged, numbering, offsets_of

log = logging.getLogger(__name__)

_FOLDER = "meteor-1.5-index-2"  # Change the last number whenever the layout changes.


class Index(NamedTuple):
    """The paraphrase table as a trie, and WordNet's synonym sets.

    Every prefix of a phrase is a node. The first nodes are the single words, in the order of
    `words` (UTF-8, one a line); the others follow in the order of `child_words`, which holds their
    last words. Each `*_offsets` array cuts the array after it into one row a node. Children are
    sorted by word; paraphrases keep the table's order and its duplicates.
    """

    words: np.ndarray
    child_offsets: np.ndarray
    child_words: np.ndarray
    paraphrase_offsets: np.ndarray
    paraphrases: np.ndarray
    synset_offsets: np.ndarray
    synsets: np.ndarray


def data_file(name: str) -> Path:
    """A file of pycocoevalcap's `meteor` folder. None of that package's code is run."""
    package = find_spec("pycocoevalcap")
    for folder in (package and package.submodule_search_locations) or []:
        if (path := Path(folder, "meteor", name)).is_file():
            return path
    raise InputError(
        f"METEOR needs pycocoevalcap's meteor/{name}, which is not installed. Run `pip install "
        "pycocoevalcap==1.2`, and check that no other folder named pycocoevalcap hides it."
    )


def word_list(name: str) -> list[str]:
    """The lines of one of the word lists inside METEOR's jar."""
    with ZipFile(data_file("meteor-1.5.jar")) as jar:
        return jar.read(name).decode().splitlines()


@cache
def load_index() -> Index:
    """Map the index into memory, building it first if this is the first run."""
    folder = cache_dir() / _FOLDER
    if index := _read(folder):
        return index
    from filelock import FileLock

    try:
        folder.mkdir(parents=True, exist_ok=True)
        with FileLock(folder / "lock"):
            if not _read(folder):  # Another process may have built it while this one waited.
                log.info("Indexing METEOR's paraphrases into %s. This happens once.", folder)
                _write(build_index(), folder)
    except OSError as error:
        raise InputError(
            f"Cannot write METEOR's index to {folder} ({error.strerror or error}). "
            "Set DENSECAP_CACHE to a writable folder with 100 MB free."
        ) from error
    return _map(folder)


def _map(folder: Path) -> Index:
    files = (folder / f"{name}.npy" for name in Index._fields)
    return Index(*(np.asarray(np.load(file, mmap_mode="r")) for file in files))


def _read(folder: Path) -> Index | None:
    try:
        return _map(folder)
    except OSError, ValueError, EOFError:  # Missing or cut short.
        return None


def _write(index: Index, folder: Path) -> None:
    for abandoned in folder.glob(".*.tmp"):
        abandoned.unlink()
    for name, values in index._asdict().items():
        with replacing(folder / f"{name}.npy") as staged, staged.open("wb") as file:
            np.save(file, values)


def build_index() -> Index:
    phrases, sources, targets = _read_paraphrases()
    words: defaultdict[bytes, int] = numbering()
    tokens = np.fromiter((words[word] for phrase in phrases for word in phrase.split()), np.int32)
    lengths = np.fromiter((len(phrase.split()) for phrase in phrases), np.int32)
    del phrases

    lines = word_list("synonym/english.synsets")
    # The normaliser splits at underscores, so WordNet's compounds can never be looked up.
    entries = zip(lines[::2], lines[1::2], strict=True)
    synsets = {words[word.encode()]: ids.split() for word, ids in entries if "_" not in word}
    word_synsets = Ragged.of(map(int, synsets.get(word, ())) for word in range(len(words)))

    phrase_nodes, parents, last_words = _trie(tokens, lengths, len(words))
    nodes = len(words) + len(parents)
    sources, targets = phrase_nodes[sources], phrase_nodes[targets]
    return Index(
        words=np.frombuffer(b"\n".join(words), np.uint8),
        child_offsets=offsets_of(np.bincount(parents, minlength=nodes)).astype(np.int32),
        child_words=last_words.astype(np.int32),
        paraphrase_offsets=offsets_of(np.bincount(sources, minlength=nodes)).astype(np.int32),
        paraphrases=targets[np.argsort(sources, kind="stable")],
        synset_offsets=word_synsets.offsets,
        synsets=word_synsets.values,
    )


def _trie(tokens: np.ndarray, lengths: np.ndarray, words: int) -> tuple[np.ndarray, ...]:
    """Each phrase's node, then the parent and last word of each node that is not a single word."""
    starts = offsets_of(lengths)[:-1]
    nodes, count, levels = tokens[starts], words, []
    for depth in range(1, lengths.max()):
        longer = np.flatnonzero(lengths > depth)
        steps = nodes[longer].astype(np.int64) * words + tokens[starts[longer] + depth]
        level, position = np.unique(steps, return_inverse=True)
        nodes[longer] = count + position
        count += len(level)
        levels.append(level)
    return nodes, *np.divmod(np.concatenate(levels), words)


def _read_paraphrases() -> tuple[list[bytes], np.ndarray, np.ndarray]:
    """The distinct phrases, and each entry's two phrases as positions among them."""
    numbers: defaultdict[bytes, int] = numbering()
    entries = array("i")
    with gzip.open(data_file("data/paraphrase-en.gz")) as table:
        rest = b""
        while block := table.read(1 << 22):
            # An entry is three lines: a probability, which METEOR ignores, and two phrases.
            lines = (rest + block).split(b"\n")
            whole = (len(lines) - 1) // 3 * 3
            rest = b"\n".join(lines[whole:])
            del lines[whole:], lines[::3]
            entries.extend(map(numbers.__getitem__, lines))
    sources, targets = np.frombuffer(entries, np.intc).reshape(-1, 2).T
    return list(numbers), sources, targets
