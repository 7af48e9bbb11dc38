"""Other people's machines, emulated."""

from functools import cache

import pytest
import torch

from densecap import DenseCaptioner, InputError, hardware
from densecap.cli import main
from densecap.hardware import choose_device, describe_device, has_bf16

OLD_DRIVER = "The NVIDIA driver on your system is too old (found version 12040). Please update"
OLD_GPU = "CUDA error: no kernel image is available for execution on the device\nCUDA kernel"


@pytest.fixture(autouse=True)
def unprobed(monkeypatch):
    for name in ("_fault", "_best_device"):
        monkeypatch.setattr(hardware, name, cache(getattr(hardware, name).__wrapped__))


@pytest.fixture
def gpu(monkeypatch):
    """Install a GPU whose kernels fail with a message, or work. Returns the list of its probes."""
    ones, probes = torch.ones, []

    def install(fault):
        def probe(*size, device=None, **options):
            if str(device).startswith("cuda"):
                probes.append(device)
                if fault:
                    raise RuntimeError(fault)
            return ones(*size, **options)

        monkeypatch.setattr(torch, "ones", probe)
        monkeypatch.setattr(torch.cuda, "is_available", lambda: fault != OLD_DRIVER)
        monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
        return probes

    return install


@pytest.fixture
def predict(finished_run, files, tmp_path):
    words = ["--checkpoint", finished_run / "checkpoints" / "best.ckpt", "--features", files[2]]
    return ["predict", *map(str, words), "--output", str(tmp_path / "p.json")]


@pytest.mark.parametrize(
    ("fault", "cure"), [(OLD_DRIVER, "update the driver"), (OLD_GPU, "built for an older CUDA")]
)
def test_a_gpu_that_cannot_run_is_probed_once_and_gets_its_cure(gpu, fault, cure, caplog):
    probes = gpu(fault)
    assert choose_device(None).type == choose_device().type == "cpu"
    assert has_bf16(None) == has_bf16("cpu")
    assert caplog.text.count(cure) == 1
    with pytest.raises(InputError, match=cure):
        choose_device("cuda")
    assert probes == ["cuda"]


def test_a_gpu_that_works_is_chosen_and_named(gpu, monkeypatch):
    gpu(None)
    monkeypatch.setattr(torch.cuda, "get_device_name", lambda _: "NVIDIA L4")
    assert describe_device(choose_device(), torch.float16) == "cuda (NVIDIA L4) in float16"


def test_asking_for_the_cpu_never_touches_cuda(predict, monkeypatch, capsys):
    for name in ("is_available", "device_count", "is_bf16_supported", "_lazy_init"):
        monkeypatch.setattr(torch.cuda, name, lambda *_, **__: pytest.fail("CUDA was asked"))
    has_bf16("cpu")
    assert main([*predict, "--device", "cpu"]) == 0
    assert "runs on cpu in float32" in capsys.readouterr().err


def test_a_mac_uses_its_cpu(monkeypatch):
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 0)
    assert choose_device().type == "cpu"
    assert not has_bf16("mps")


@pytest.mark.parametrize("name", ["gpu", "cuda:99", "meta", "hpu"])
def test_a_device_that_is_not_there_is_refused(name):
    with pytest.raises(InputError, match=f"cannot use the device '{name}'"):
        choose_device(name)


def test_a_full_gpu_gets_one_line_with_the_cure(predict, monkeypatch, capsys):
    def fill(*_, **__):
        raise torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2.00 GiB.\nSee ...")

    monkeypatch.setattr(DenseCaptioner, "load", fill)
    assert main(predict) == 1
    [line] = capsys.readouterr().err.splitlines()
    assert "ran out of memory" in line and "--device cpu" in line
