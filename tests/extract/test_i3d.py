import hashlib
import os
import threading
from dataclasses import replace
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest
import torch
from extraction_helpers import blocks, cosines
from generated_video import write_video
from torchvision.models.optical_flow import Raft_Large_Weights, raft_large

from densecap.errors import InputError
from densecap.extract import i3d, weights
from densecap.extract.loading import extractor_for, load_extractor
from densecap.extract.video import VideoFile
from densecap.features.store import FeatureSpec
from densecap.files import cache_dir


def random_state(channels, layout="video_features"):
    """The same network in either layout; piergiaj's batch norms have a larger epsilon."""
    torch.manual_seed(0)
    state = {}
    for name, unit in i3d.I3D(channels).named_modules():
        if isinstance(unit, i3d.Unit):
            norm, epsilon = "bn", 1e-3
            if layout == "video_features":
                norm, epsilon = "batch3d", 1e-5
                name = ".".join(i3d.BRANCHES.get(part, part.lower()) for part in name.split("."))
            gain, shift, mean, variance = torch.rand(4, unit.out_channels)
            state[f"{name}.conv3d.weight"] = unit.weight.detach()
            state[f"{name}.{norm}.weight"], state[f"{name}.{norm}.bias"] = 1 + gain, shift
            state[f"{name}.{norm}.running_mean"] = mean
            state[f"{name}.{norm}.running_var"] = 0.5 + variance - epsilon
    return state


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("i3d")
    torch.save(random_state(3), folder / "rgb.pt")
    torch.save(random_state(2, "piergiaj"), folder / "flow.pt")
    torch.save(raft_large().state_dict(), folder / "raft.pt")
    return folder


@pytest.mark.parametrize("layout", ["video_features", "piergiaj"])
def test_keys_and_shapes_are_those_of_the_published_files(real_data, layout):
    lines = (real_data / "videos" / f"i3d_keys_{layout}.txt").read_text().splitlines()
    unused = ("logits", "conv3d_0c", "num_batches")
    assert {f"{key} {tuple(x.shape)}" for key, x in random_state(3, layout).items()} == {
        line for line in lines if not any(word in line for word in unused)
    }


def test_both_layouts_give_the_same_network():
    fold = partial(i3d.fold_batch_norms, i3d=i3d.I3D(3))
    torch.testing.assert_close(fold(random_state(3, "piergiaj")), fold(random_state(3)))


def test_video_shorter_than_a_stack_gives_one_row_with_its_time(files, tmp_path):
    extractor = load_extractor("i3d", weights=files / "rgb.pt", stack=10)
    track = extractor.extract(write_video(tmp_path / "short.mp4", blocks(3), 25))
    assert track.values.shape == (1, 1024) and np.isfinite(track.values).all()
    assert track.times.tolist() == pytest.approx([0.06])


@pytest.mark.parametrize(("step", "stack"), [(2.56, 64), (0.96, 24), (None, 64)])
def test_imported_features_are_at_25_frames_a_second(files, step, stack):
    spec = extractor_for(FeatureSpec(1024, "i3d", step), weights=files / "rgb.pt").spec
    assert (spec.settings["fps"], spec.settings["stack"], spec.step) == (25, stack, stack / 25)


def test_flow_stream(files, tmp_path, monkeypatch):
    """RAFT itself is replaced, since it takes a second for each pair of frames."""
    paths = {"weights": files / "flow.pt", "raft_weights": files / "raft.pt"}
    extractor = load_extractor("i3d_flow", stack=10, **paths)
    front, coded = extractor.backbone.network[0], []
    front.register_forward_hook(lambda module, inputs, output: coded.append(output))

    def brightening(first, second, num_flow_updates):
        assert first.shape[1:] == (3, 256, 344) and num_flow_updates == 20
        change = (second - first)[:, :1] * 255 / 2
        return [None, torch.cat([change, -10 * change], dim=1)]

    monkeypatch.setattr(front.raft, "forward", brightening)
    grey = np.broadcast_to(8 * np.arange(12, dtype=np.uint8).reshape(-1, 1, 1, 1), (12, 48, 64, 3))
    track = extractor.extract(write_video(tmp_path / "fade.mp4", grey.copy(), 25))
    assert track.values.shape == (1, 1024) and track.times.tolist() == pytest.approx([0.2])
    assert coded[0].shape == (1, 10, 224, 224, 2)
    assert coded[0].mean((0, 1, 2, 3)).tolist() == pytest.approx([128 + 8 * 255 / 40, 0], abs=2)
    with pytest.raises(InputError, match="give that file with --raft-weights"):
        extractor_for(extractor.spec, weights=paths["weights"])


@torch.inference_mode()
def test_raft_runs_on_frames_of_any_size(files, monkeypatch):
    monkeypatch.setattr(i3d, "RAFT_UPDATES", 1)
    flow = i3d.Flow(files / "raft.pt").eval()(torch.randint(0, 256, (1, 2, 225, 230, 3)))
    assert flow.shape == (1, 1, 224, 224, 2) and flow.min() >= 0 and flow.max() <= 256
    assert Raft_Large_Weights.C_T_SKHT_V1.url == weights.RAFT.url


def test_weights_of_the_wrong_network_are_refused(files):
    for name in ("flow.pt", "raft.pt"):
        with pytest.raises(InputError, match=f"{name}: not weights for I3D's RGB stream"):
            load_extractor("i3d", weights=files / name)
    with pytest.raises(InputError, match=r"rgb\.pt: not weights for torchvision's raft_large"):
        load_extractor("i3d_flow", weights=files / "flow.pt", raft_weights=files / "rgb.pt")


@torch.inference_mode()
def test_first_stack_matches_video_features(real_data):
    """`benchmarks/extraction_parity.py` compares every stack."""
    if not (path := os.environ.get("DENSECAP_TEST_I3D")):
        pytest.skip("DENSECAP_TEST_I3D does not name Kinetics' rgb_scratch weights")
    extractor = load_extractor("i3d", weights=path, fps=19.62, device="cpu")
    video = VideoFile(real_data / "videos/v_GGSY1Qvo990.mp4")
    times = extractor.sampling.times(video.duration)
    stack = np.stack(list(extractor.backbone.framing.apply(video.frames(times[0]), 1)))
    row = extractor.backbone.network(torch.from_numpy(stack)[None]).numpy()
    expected = np.load(real_data / "videos/v_GGSY1Qvo990.i3d_rgb_scratch.npy")
    assert len(times) == len(expected)
    assert cosines(row, expected[:1]) >= 0.999


@pytest.fixture
def server(files, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    handler = partial(SimpleHTTPRequestHandler, directory=files)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as running:
        threading.Thread(target=running.serve_forever, args=(0.01,)).start()
        yield f"http://127.0.0.1:{running.server_port}"
        running.shutdown()


def test_public_weights_are_downloaded_once_and_known_by_their_hash(files, server, monkeypatch):
    content = (files / "rgb.pt").read_bytes()
    blob = hashlib.sha1(b"blob %d\0" % len(content) + content).hexdigest()
    published = weights.Published(f"{server}/rgb.pt", blob, git_blob=True)
    monkeypatch.setitem(weights.I3D, "i3d", published)
    spec = load_extractor("i3d").spec
    assert spec.settings["weights"] == "public"
    assert extractor_for(spec, weights=files / "rgb.pt").spec == spec
    assert replace(published, url=f"{server}/gone/rgb.pt").download().read_bytes() == content


def test_a_failed_or_wrong_download_leaves_nothing(files, server):
    digest = hashlib.sha256((files / "raft.pt").read_bytes()).hexdigest()[:8]
    with pytest.raises(InputError, match=r"(?s)gone\.pt .*404.*save it as"):
        weights.Published(f"{server}/gone.pt", digest).download()
    with pytest.raises(InputError, match="does not have the published hash"):
        weights.Published(f"{server}/rgb.pt", digest).download()
    assert not list((cache_dir() / "weights").glob("*.pt*"))
    assert weights.Published(f"{server}/raft.pt", digest).download().is_file()
