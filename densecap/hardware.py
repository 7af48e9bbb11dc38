"""Choosing a device that works, and getting the most out of the machine."""

import ctypes
import logging
import os
import platform
import re
import warnings
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache

import torch

from densecap.errors import InputError

log = logging.getLogger(__name__)

_TRIM_THRESHOLD, _MMAP_THRESHOLD = -1, -3  # from malloc.h
_OTHER_BUILDS = "https://pytorch.org/get-started/locally"
_CURES = {
    r"driver.*(too old|insufficient)|unsupported display driver|forward compatibility": (
        "The NVIDIA driver is too old for this torch: update the driver, or install a torch built "
        f"for the CUDA version that nvidia-smi shows ({_OTHER_BUILDS})"
    ),
    r"no kernel image|not compatible with the current PyTorch": (
        "This torch has no kernels for the GPU: install one built for an older CUDA if the GPU is "
        f"old, or for a newer one if it is new ({_OTHER_BUILDS})"
    ),
    r"not compiled with CUDA": f"Install a torch that is built with CUDA ({_OTHER_BUILDS})",
    r"out of memory|busy or unavailable": "Other programs fill the GPU: nvidia-smi lists them",
}


def choose_device(name: str | None = None) -> torch.device:
    """The named device, or else a CUDA GPU that works, or else the CPU. Each is tried once."""
    if not name:
        return _best_device()
    if fault := _fault(name):
        raise InputError(f"cannot use the device {name!r} {fault}. Or use 'cpu'.")
    return torch.device(name)


@cache
def _best_device() -> torch.device:
    with warnings.catch_warnings(action="ignore"):
        # Under an old driver the GPU is counted, but is not available.
        present = torch.cuda.is_available() or torch.cuda.device_count()
    if not present:
        return torch.device("cpu")
    if fault := _fault("cuda"):
        log.warning(f"Using the CPU, because the GPU does not work {fault}.")
    return torch.device("cpu" if fault else "cuda")


@cache
def _fault(name: str) -> str | None:
    """Why the device cannot compute, and the cure. Only running a kernel shows that it can."""
    try:
        with warnings.catch_warnings(action="ignore"):
            torch.ones(1, device=name).add(1).item()
    except (RuntimeError, AssertionError, ImportError) as error:
        cures = (cure for sign, cure in _CURES.items() if re.search(sign, str(error)))
        reason = re.split(r"\n|\. ", str(error))[0]
        return f"({reason}). {next(cures, 'Check that this machine has it')}"
    return None


def describe_device(device: torch.device, precision: torch.dtype | str) -> str:
    """Such as 'cuda (NVIDIA L4) in float16'."""
    model = f" ({torch.cuda.get_device_name(device)})" if device.type == "cuda" else ""
    return f"{device}{model} in {str(precision).removeprefix('torch.')}"


def has_bf16(accelerator: str | None) -> bool:
    """Whether bfloat16 is fast on a kind of device; by default, on the one that would be chosen."""
    kind = choose_device().type if accelerator in (None, "auto", "gpu") else accelerator
    if kind == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return kind == "cpu" and torch.cpu._is_avx512_bf16_supported()


def prefers_int16(device: torch.device) -> bool:
    """Whether 16-bit integers are the fastest arithmetic here: true of CPUs that stop at AVX2."""
    return device.type == "cpu" and torch.backends.cpu.get_cpu_capability() == "AVX2"


def free_memory(device: torch.device) -> int:
    """The bytes that new tensors can take on a CUDA device."""
    cached = torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
    return torch.cuda.mem_get_info(device)[0] + cached


def limit_threads(count: int) -> None:
    """Those that torch uses for this thread's work, and for that of new threads."""
    torch.get_num_threads()  # a thread's first call applies the default, which would undo the limit
    torch.set_num_threads(count)


def parallel_workers(device: torch.device) -> int:
    return torch.get_num_threads() if device.type == "cpu" else 1


def in_parallel[T](jobs: Sequence[Callable[[], T]]) -> list[T]:
    """Share the cores out among the jobs. A core does far more alone than as one of a team."""
    if len(jobs) < 2:
        return [job() for job in jobs]
    cores = torch.get_num_threads()
    try:
        with ThreadPoolExecutor(
            len(jobs), "", limit_threads, (max(1, cores // len(jobs)),)
        ) as pool:
            return list(pool.map(lambda job: job(), jobs))
    finally:
        torch.set_num_threads(cores)


def reuse_freed_memory() -> None:
    """glibc hands large tensors back to the system at once, and each step faults them in again."""
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_MMAP_THRESHOLD, 256 << 20)
        mallopt(_TRIM_THRESHOLD, 512 << 20)


def bound_kernel_caches() -> None:
    """A CPU's bf16 kernels are cached by shape, and ours vary, so the caches grow by a gigabyte."""
    for name in ("LRU_CACHE_CAPACITY", "ONEDNN_PRIMITIVE_CACHE_CAPACITY"):
        os.environ.setdefault(name, "128")
