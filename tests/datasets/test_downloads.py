"""Downloads, against a server on loopback. No test here can reach a public link."""

import hashlib
import io
import json
import logging
import shlex
import shutil
import threading
import zipfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import numpy as np
import pytest
import runs
import torch

from densecap import download as transfer
from densecap.cli import main
from densecap.datasets import catalogue
from densecap.datasets import files as downloads
from densecap.datasets.catalogue import Dataset, FeatureSet
from densecap.datasets.files import annotation_files, feature_files
from densecap.download import Remote
from densecap.errors import InputError
from densecap.features.store import FeatureSpec, FeatureStore

ANNOTATIONS = b'{"a": {"duration": 9, "timestamps": [[0, 1]], "sentences": ["x"]}}'
PAGE = b"<!DOCTYPE html><title>Sign in</title>"


def archive():
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as file:
        for stream in ("rgb", "flow"):
            with file.open(f"a_{stream}.npy", "w") as member:
                np.save(member, np.ones((200, 1024), np.float32))
    return buffer.getvalue()


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        server, body = self.server, self.server.files.get(self.path)
        server.requests.append((self.path, self.headers["Range"]))
        if body is None:
            return self.send_error(404)
        start = int(self.headers.get("Range", "bytes=0-")[6:-1]) if server.resumes else 0
        self.send_response(206 if start else 200)
        self.send_header("Content-Length", str(len(body) - start))
        if start:
            self.send_header("Content-Range", f"bytes {start}-{len(body) - 1}/{len(body)}")
        self.end_headers()
        return self.wfile.write(body[start : server.cut_at])

    def log_message(self, *_):
        pass


@pytest.fixture(autouse=True)
def server(monkeypatch):
    """A local server, whose one dataset replaces the whole catalogue."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.handle_error = lambda *_: None  # a client that resumes hangs up on its first request
        server.files = {"/train.json": ANNOTATIONS, "/val.json": ANNOTATIONS, "/i3d.zip": archive()}
        server.requests, server.resumes, server.cut_at = [], True, None
        url = f"http://127.0.0.1:{server.server_port}"
        checksum = f"sha256:{hashlib.sha256(ANNOTATIONS).hexdigest()}"
        train, val = (
            Remote(name, f"{url}/{name}", checksum) for name in ("train.json", "val.json")
        )
        i3d = FeatureSet("i3d_bmt", f"{url}/page", (Remote("i3d.zip", f"{url}/i3d.zip"),))
        monkeypatch.setattr(downloads, "DATASETS", {"local": Dataset(train, (val,), {"i3d": i3d})})
        monkeypatch.setattr(transfer, "RETRIES", 0)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


def left(root):
    return sorted(f.name for f in root.rglob("*") if f.is_file() and f.suffix != ".lock")


def test_a_fresh_root_is_filled_once_saying_the_size(tmp_path, server, caplog):
    caplog.set_level(logging.INFO, "densecap")
    for _ in range(2):
        train, (val,) = annotation_files("local", tmp_path)
        rgb, flow = feature_files("local", "i3d", tmp_path)
    assert train.read_bytes() == val.read_bytes() == ANNOTATIONS
    assert FeatureStore(rgb).spec == FeatureSpec(1024, "i3d", 2.56)
    assert len(server.requests) == 3
    assert "Downloading i3d.zip (1.64MB)" in caplog.text
    flow.unlink()
    assert FeatureStore(feature_files("local", "i3d", tmp_path)[1]).spec.extractor == "i3d_flow"


@pytest.mark.parametrize("resumes", [True, False])
def test_a_broken_connection_is_continued(tmp_path, server, resumes):
    server.cut_at, server.resumes = 1_200_000, resumes
    with pytest.raises(InputError, match="running the command again continues it"):
        feature_files("local", "i3d", tmp_path)
    server.cut_at = None
    assert FeatureStore(feature_files("local", "i3d", tmp_path)[0]).rows("a") == 200
    assert (server.requests[-1][1] is not None) == resumes
    assert left(tmp_path) == ["i3d.zip", "i3d_flow.h5", "i3d_rgb.h5"]


def test_a_benchmark_goes_from_nothing_to_scores(tmp_path, server, monkeypatch, capsys):
    def local(remote):
        return Remote(remote.name, f"http://127.0.0.1:{server.server_port}/{remote.name}")

    real = catalogue.DATASETS["activitynet"]
    clip = real.features["clip_l14"]
    features = {"clip_l14": replace(clip, files=tuple(map(local, clip.files)))}
    mirror = Dataset(local(real.train), tuple(map(local, real.validation)), features)
    monkeypatch.setattr(downloads, "DATASETS", {"activitynet": mirror})

    video = {"duration": 100, "timestamps": [[0, 40], [40, 90]], "sentences": ["A dog.", "A cat."]}
    ids, tensors = [f"v_{number:011}" for number in range(5)], io.BytesIO()
    torch.save({name: torch.rand(100, 768) for name in ids}, tensors)
    server.files = {"/clipvitl14.pth": tensors.getvalue()}
    for name, part in (("train", ids[:3]), ("val_1", ids[3:]), ("val_2", ids[4:])):
        server.files[f"/{name}.json"] = json.dumps(dict.fromkeys(part, video)).encode()
    command = ["train", "experiment=anet_dense", *runs.SMALL[1:], "trainer.max_epochs=1"]
    monkeypatch.chdir(tmp_path)

    server.cut_at = 1_200_000
    assert main(command) == 1
    errors = capsys.readouterr().err
    assert 0 < errors.index("Downloading clipvitl14.pth (1.54MB)") < errors.index("continues it")
    server.cut_at = None
    assert main(command) == 0
    assert server.requests[-1][1] not in (None, "bytes=0-")
    assert "METEOR" in capsys.readouterr().out
    assert FeatureStore("data/activitynet/clip_l14.h5").spec == FeatureSpec(768, "clip_l14", 1)
    (folder,) = (tmp_path / "runs" / "anet_dense").iterdir()
    assert list(runs.read(folder / "predictions.json")["results"]) == ids[3:]


@pytest.mark.parametrize("cause", ["404", "web page", "cut short"])
def test_a_dead_link_gives_a_command_that_works(tmp_path, server, monkeypatch, cause):
    server.files["/i3d.zip"] = {"404": None, "web page": PAGE, "cut short": archive()[:9000]}[cause]
    root = tmp_path / "my data"
    with pytest.raises(InputError, match=f"(?s){cause}.*i3d.zip from http://.*/page") as error:
        feature_files("local", "i3d", root)
    assert left(root) == []
    (tmp_path / "i3d.zip").write_bytes(archive())
    monkeypatch.chdir(tmp_path)
    assert main(shlex.split(str(error.value).splitlines()[-1])[1:]) == 0
    assert all(file.exists() for file in feature_files("local", "i3d", root))
    assert len(server.requests) == 1


def test_a_wrong_checksum_is_refused(tmp_path, server):
    server.files["/train.json"] = ANNOTATIONS.replace(b"9", b"8")
    with pytest.raises(InputError, match=r"train\.json .*sha256"):
        annotation_files("local", tmp_path)
    assert left(tmp_path) == []


def test_a_file_that_cannot_fit_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=1000))
    with pytest.raises(InputError, match=r"1\.64MB, but .* only 1\.00kB free"):
        feature_files("local", "i3d", tmp_path)


def test_runs_that_start_together_download_once(tmp_path, server):
    with ThreadPoolExecutor(3) as pool:
        results = list(pool.map(lambda _: feature_files("local", "i3d", tmp_path), range(3)))
    assert results[0] == results[1] == results[2]
    assert len(server.requests) == 1


def test_a_complete_root_is_not_written_to(tmp_path):
    names = ["i3d_flow.h5", "i3d_rgb.h5", "train.json", "val.json"]
    (tmp_path / "local").mkdir()
    for name in names:
        (tmp_path / "local" / name).touch()
    annotation_files("local", tmp_path)
    feature_files("local", "i3d", tmp_path)
    assert sorted(file.name for file in (tmp_path / "local").iterdir()) == names


def test_what_cannot_be_downloaded_says_why(tmp_path):
    with pytest.raises(InputError, match=r"no public tsp features.*features=i3d"):
        feature_files("local", "tsp", tmp_path)
    (tmp_path / "file").touch()
    with pytest.raises(InputError, match=r"data\.root that can be written"):
        annotation_files("local", tmp_path / "file")


def test_the_catalogue_has_the_hashes_of_the_real_annotations(real_data):
    for name, dataset in catalogue.DATASETS.items():
        for remote in (dataset.train, *dataset.validation):
            digest = hashlib.sha256((real_data / name / remote.name).read_bytes()).hexdigest()
            assert remote.checksum == f"sha256:{digest}"
