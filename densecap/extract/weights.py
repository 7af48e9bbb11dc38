"""Where the public weights are, how they are checked, and how a file of weights is read."""

import hashlib
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import torch
from safetensors.torch import load_file

from densecap.download import Remote, download, only_writer
from densecap.errors import InputError, require
from densecap.files import cache_dir, write_text

type StateDict = dict[str, torch.Tensor]


@dataclass(frozen=True)
class Clip:
    """One of OpenAI's CLIP models. A single file on the Hugging Face hub holds both towers."""

    size: str
    patch: int
    width: int
    revision: str
    sha256: str

    @property
    def open_clip_name(self) -> str:
        return f"ViT-{self.size[0].upper()}-{self.patch}-quickgelu"

    def matches(self, path: Path) -> bool:
        return sha256(path) == self.sha256

    def download(self) -> Path:
        """The checked file. Once it is cached, this needs no network."""
        from huggingface_hub import hf_hub_download

        repository = f"timm/vit_{self.size}_patch{self.patch}_clip_224.openai"
        name = "open_clip_model.safetensors"
        try:
            path = Path(hf_hub_download(repository, name, revision=self.revision))
        except Exception as error:  # the hub passes on the errors of whichever HTTP client it has
            raise InputError(
                f"cannot download {name} from https://huggingface.co/{repository} ({error})"
            ) from error
        if not self.matches(path):
            raise InputError(f"{path.resolve()} is damaged: delete it to download it again")
        return path


@dataclass(frozen=True)
class Published:
    """A file at a URL. `digest` is its git blob hash, or else the start of its SHA-256."""

    url: str
    digest: str
    git_blob: bool = False

    def matches(self, path: Path) -> bool:
        if not self.git_blob:
            return sha256(path).startswith(self.digest)
        with path.open("rb") as file:
            header = b"blob %d\0" % path.stat().st_size
            digest = hashlib.file_digest(file, lambda: hashlib.sha1(header))
        return digest.hexdigest() == self.digest

    def download(self) -> Path:
        """The checked file. Once it is cached, this needs no network."""
        path = cache_dir() / "weights" / self.url.rpartition("/")[2]
        if path.is_file() and self.matches(path):
            return path
        with only_writer(path, "set DENSECAP_CACHE to a folder that can be written to"):
            if path.is_file() and not self.matches(path):
                path.unlink()
            try:
                return download(Remote(path.name, self.url), path.parent, self._check)
            except InputError as error:
                raise InputError(
                    f"{error}.\nYou can also download it yourself and save it as {path}"
                ) from None

    def _check(self, path: Path) -> None:
        require(self.matches(path), "it does not have the published hash")


CLIP = {
    "clip_b32": Clip(
        "base",
        32,
        512,
        "a6f597a30f7b82c51704746581f9a4e41421e878",
        "e6d1bd7789aa45192b3bf90570a789b478bae1b74ebcce7eddd908e83a2b7c31",
    ),
    "clip_b16": Clip(
        "base",
        16,
        512,
        "977e3dd0ec55ab8da155f2fbeb6b5f54948b6e3d",
        "4b8699299b1e8997753c64b052ba32031449d5d853f55a039148560ee02b820f",
    ),
    "clip_l14": Clip(
        "large",
        14,
        768,
        "18d0535469bb561bf468d76c1d73aa35156c922b",
        "9ce2e8a8ebfff3793d7d375ad6d3c35cb9aebf3de7ace0fc7308accab7cd207e",
    ),
}
_VIDEO_FEATURES = (
    "https://github.com/v-iashin/video_features/raw/a2f61b7a4cf0ca6a2d91dcc2182f57e7cfd12664"
    "/models/i3d/checkpoints"
)
I3D = {
    "i3d": Published(
        f"{_VIDEO_FEATURES}/i3d_rgb.pt", "2a7c22e23e6c74f50a0166ce61110bccd2ab48bb", git_blob=True
    ),
    "i3d_flow": Published(
        f"{_VIDEO_FEATURES}/i3d_flow.pt", "5d552d2206f41089c428b0d9d8de3b1fccc85b5a", git_blob=True
    ),
}
RAFT = Published(
    "https://download.pytorch.org/models/raft_large_C_T_SKHT_V1-0b8c9e55.pth", "0b8c9e55"
)


def read_state_dict(path: Path) -> StateDict:
    """The tensors in a safetensors or torch file, which is not allowed to run code."""
    try:
        if path.suffix == ".safetensors":
            return load_file(path)
        state = torch.load(path, map_location="cpu", weights_only=True)
    except PermissionError:
        raise
    except Exception:  # torch has no one error for a damaged file
        state = None
    if isinstance(state, dict):
        state = state.get("state_dict", state)
    if not isinstance(state, dict) or not all(torch.is_tensor(x) for x in state.values()):
        raise InputError(
            f"{path}: damaged, or more than a plain state dict: give a .safetensors file, or one "
            "written by torch.save(model.state_dict(), ...)"
        )
    return {str(key).removeprefix("module."): value for key, value in state.items()}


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
