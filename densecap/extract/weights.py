"""Where the public weights are, and how they are checked."""

import hashlib
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from densecap.errors import InputError
from densecap.files import cache_dir, write_text


@dataclass(frozen=True)
class Clip:
    """One of OpenAI's CLIP models. A single file on the Hugging Face hub holds both towers."""

    size: str
    open_clip_name: str
    revision: str
    sha256: str

    @property
    def timm_name(self) -> str:
        return f"vit_{self.size}_clip_quickgelu_224.openai"

    def download(self) -> Path:
        """The checked file. Once it is cached, this needs no network."""
        from huggingface_hub import hf_hub_download

        repository = f"timm/vit_{self.size}_clip_224.openai"
        try:
            name = hf_hub_download(
                repository, "open_clip_model.safetensors", revision=self.revision
            )
        except OSError as error:
            raise InputError(
                f"cannot download open_clip_model.safetensors from "
                f"https://huggingface.co/{repository}: {error}"
            ) from error
        path = Path(name)
        if sha256(path) != self.sha256:
            raise InputError(f"{path.resolve()} is damaged: delete it to download it again")
        return path


CLIP = {
    "clip_b32": Clip(
        "base_patch32",
        "ViT-B-32-quickgelu",
        "a6f597a30f7b82c51704746581f9a4e41421e878",
        "e6d1bd7789aa45192b3bf90570a789b478bae1b74ebcce7eddd908e83a2b7c31",
    ),
    "clip_b16": Clip(
        "base_patch16",
        "ViT-B-16-quickgelu",
        "977e3dd0ec55ab8da155f2fbeb6b5f54948b6e3d",
        "4b8699299b1e8997753c64b052ba32031449d5d853f55a039148560ee02b820f",
    ),
    "clip_l14": Clip(
        "large_patch14",
        "ViT-L-14-quickgelu",
        "18d0535469bb561bf468d76c1d73aa35156c922b",
        "9ce2e8a8ebfff3793d7d375ad6d3c35cb9aebf3de7ace0fc7308accab7cd207e",
    ),
}


def sha256(path: Path) -> str:
    """A file's hash, remembered for as long as the file is untouched: weights are gigabytes."""
    status = path.stat()
    identity = ascii((str(path.resolve()), status.st_size, status.st_mtime_ns, status.st_ctime_ns))
    memo = cache_dir() / "hashes" / hashlib.sha256(identity.encode()).hexdigest()
    if memo.is_file():
        return memo.read_text(encoding="utf-8")
    with path.open("rb") as file:
        digest = hashlib.file_digest(file, "sha256").hexdigest()
    with suppress(OSError):  # a read-only cache costs only time
        write_text(memo, digest)
    return digest
