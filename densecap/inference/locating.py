"""Finding a trained model from what a user calls it: a file, a folder, a URL or a Hub name."""

import hashlib
import json
import logging
import zipfile
from pathlib import Path
from urllib.parse import urlsplit

from safetensors import SafetensorError, safe_open

from densecap.download import Remote, download, only_writer
from densecap.errors import InputError, require
from densecap.files import PathLike, cache_dir
from densecap.inference.exported import CONFIG, WEIGHTS

log = logging.getLogger(__name__)

BEST = Path("checkpoints", "best.ckpt")  # in a run folder


def locate(model: PathLike) -> Path:
    """A checkpoint file or an exported folder on this machine, downloaded first if need be."""
    name = str(model)
    if name.startswith("hf://"):
        return _from_hub(name)
    if name.startswith(("https://", "http://")):
        return _from_url(name)
    path = Path(model).expanduser()
    if path.is_dir() and not (path / WEIGHTS).is_file():
        path /= BEST
    if not path.exists():
        raise InputError(
            f"{path}: no such checkpoint. Give a run's folder, its {BEST.as_posix()}, an exported "
            "folder, a URL or hf://OWNER/NAME"
        )
    return path


def _from_hub(name: str) -> Path:
    from huggingface_hub import hf_hub_download

    repository, _, revision = name.removeprefix("hf://").partition("@")
    try:
        config = Path(hf_hub_download(repository, CONFIG, revision=revision or None))
        _check(config)  # before the weights, which may be another library's gigabytes
        hf_hub_download(repository, WEIGHTS, revision=config.parent.name)
    except Exception as error:  # the hub passes on the errors of whichever HTTP client it has
        reason = str(error).strip().partition("\n")[0]
        raise InputError(f"cannot load {name} ({reason}): check the name") from error
    return config.parent


def _from_url(url: str) -> Path:
    """Of a checkpoint file, or of the folder that holds an exported model."""
    folder = cache_dir() / "models" / hashlib.sha256(url.encode()).hexdigest()[:16]
    parts = urlsplit(url)
    base = parts.path.removesuffix(CONFIG).removesuffix(WEIGHTS)
    remotes = [Remote("model.ckpt", url)]
    if base.endswith("/"):
        remotes = [Remote(n, parts._replace(path=base + n).geturl()) for n in (CONFIG, WEIGHTS)]
    if all((folder / remote.name).exists() for remote in remotes):
        log.info(f"Using the copy in {folder}. Delete it to download the model again.")
    else:
        with only_writer(folder / remotes[0].name, "set DENSECAP_CACHE to another folder"):
            for remote in remotes:
                download(remote, folder, _check)
    return folder if len(remotes) > 1 else folder / remotes[0].name


def _check(path: Path) -> None:
    try:
        if path.name == CONFIG:
            require("densecap" in json.loads(path.read_bytes()), "it is not a densecap model")
        elif path.name == WEIGHTS:
            safe_open(path, "pt")
        else:
            require(zipfile.is_zipfile(path), "it is no checkpoint; end a folder's URL with /")
    except (ValueError, TypeError, SafetensorError) as error:
        raise InputError(str(error)) from None
