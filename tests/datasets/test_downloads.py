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
from importlib import import_module
from types import SimpleNamespace

import numpy as np
import pytest
import requests
import runs
import torch

from densecap.cli import main
from densecap.datasets import catalogue
from densecap.datasets.catalogue import Dataset, FeatureSet
from densecap.datasets.files import annotation_files, feature_files
from densecap.download import Remote
from densecap.errors import InputError
from densecap.extract.weights import Published
from densecap.features.store import FeatureSpec, FeatureStore

ANNOTATIONS = b'{"a": {"duration": 9, "timestamps": [[0, 1]], "sentences": ["x"]}}'
PAGE = b"<!DOCTYPE html><title>Sign in</title>"
QUOTA = (
    b"<html><style>p { color: red }</style>\n"
    b'<p class="uc-error-subcaption">Too many users have viewed this file recently.</p></html>'
)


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
        if refusal := server.refusal(self.headers["Range"]):
            self.send_response(refusal[0])
            self.end_headers()
            return self.wfile.write(refusal[1])
        start = int(self.headers.get("Range", "bytes=0-")[6:-1]) if server.resumes else 0
        if start >= len(body):
            self.send_response(416)
            self.send_header("Content-Range", f"bytes */{len(body)}")
            return self.end_headers()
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
        server.refusal = lambda _: None  # from the range asked for to a status and a page
        url = f"http://127.0.0.1:{server.server_port}"
        checksum = f"sha256:{hashlib.sha256(ANNOTATIONS).hexdigest()}"
        train, val = (
            Remote(name, f"{url}/{name}", checksum) for name in ("train.json", "val.json")
        )
        i3d = FeatureSet("i3d_bmt", f"{url}/page", (Remote("i3d.zip", f"{url}/i3d.zip"),))
        monkeypatch.setattr(
            "densecap.datasets.files.DATASETS", {"local": Dataset(train, (val,), {"i3d": i3d})}
        )
        monkeypatch.setattr("densecap.download.RETRIES", 0)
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


def interrupted(root, server):
    """The partial file that a broken connection leaves."""
    server.cut_at = 1_200_000
    with pytest.raises(InputError, match="continues it") as error:
        feature_files("local", "i3d", root)
    assert "--continue" not in str(error.value)
    server.cut_at = None
    server.requests.clear()
    (partial,) = root.rglob("*.part")
    return partial


@pytest.mark.parametrize("only_ranges", [True, False])
@pytest.mark.parametrize(
    ("status", "page"),
    [(503, QUOTA), (429, QUOTA), (403, QUOTA), (200, QUOTA), (200, b"Too many users\x1b[2J")],
    ids=["503", "429", "403", "page", "text"],
)
def test_a_busy_server_is_quoted_and_the_bytes_stay(tmp_path, server, status, page, only_ranges):
    partial = interrupted(tmp_path, server)
    kept = partial.read_bytes()
    server.refusal = lambda span: (span or not only_ranges) and (status, page)
    with pytest.raises(
        InputError, match=f"HTTP {status} .*: Too many users.*continues it"
    ) as error:
        feature_files("local", "i3d", tmp_path)
    assert "\x1b" not in str(error.value)
    assert partial.read_bytes() == kept
    server.refusal = lambda _: None
    assert FeatureStore(feature_files("local", "i3d", tmp_path)[0]).rows("a") == 200
    assert server.requests[-1][1] == f"bytes={len(kept)}-"


def test_one_refusal_does_not_stop_a_resumed_download(tmp_path, server):
    size, refusals = interrupted(tmp_path, server).stat().st_size, [(503, QUOTA)]
    server.refusal = lambda span: span and refusals and refusals.pop()
    assert FeatureStore(feature_files("local", "i3d", tmp_path)[0]).rows("a") == 200
    assert not refusals
    assert server.requests[-1][1] == f"bytes={size}-"


@pytest.mark.parametrize("extra", [b"", b"of an older, longer file"])
def test_a_partial_file_is_used_if_whole_and_replaced_if_too_long(tmp_path, server, extra):
    interrupted(tmp_path, server).write_bytes(server.files["/i3d.zip"] + extra)
    feature_files("local", "i3d", tmp_path)
    assert (tmp_path / "local/downloads/i3d.zip").read_bytes() == server.files["/i3d.zip"]
    assert (server.requests[-1][1] is None) == bool(extra)


def test_google_drive_s_reason_is_shown(tmp_path, server, monkeypatch):
    """Drive's link is answered by the local server, so that gdown reads the page as Drive's."""
    partial, get = interrupted(tmp_path, server), requests.Session.get
    local = f"http://127.0.0.1:{server.server_port}/i3d.zip"
    monkeypatch.setattr(requests.Session, "get", lambda self, _, **rest: get(self, local, **rest))
    monkeypatch.setattr(import_module("gdown.download"), "parse_url", lambda url: ("id", True))
    server.refusal = lambda _: (200, QUOTA)
    with pytest.raises(InputError, match=r"Too many users have viewed this file recently\.\)"):
        feature_files("local", "i3d", tmp_path)
    assert partial.stat().st_size


def test_a_page_in_place_of_a_checked_file_is_quoted(tmp_path, server):
    server.refusal = lambda _: (200, QUOTA)
    with pytest.raises(InputError, match="web page: Too many users"):
        annotation_files("local", tmp_path)
    assert left(tmp_path) == []


def test_weights_resume_and_replace_a_damaged_copy(tmp_path, server, monkeypatch):
    monkeypatch.setenv("DENSECAP_CACHE", str(tmp_path))
    content, url = server.files["/i3d.zip"], f"http://127.0.0.1:{server.server_port}/i3d.zip"
    published = Published(url, hashlib.sha256(content).hexdigest()[:8])
    server.cut_at = 1_200_000
    with pytest.raises(InputError, match=r"(?s)continues it.*save it as"):
        published.download()
    server.cut_at = None
    assert published.download().read_bytes() == content
    assert server.requests[-1][1] not in (None, "bytes=0-")
    published.download().write_bytes(b"damaged")
    assert published.download().read_bytes() == content


def test_a_benchmark_goes_from_nothing_to_scores(tmp_path, server, monkeypatch, capsys):
    def local(remote):
        return Remote(remote.name, f"http://127.0.0.1:{server.server_port}/{remote.name}")

    real = catalogue.DATASETS["activitynet"]
    clip = real.features["clip_l14"]
    features = {"clip_l14": replace(clip, files=tuple(map(local, clip.files)))}
    mirror = Dataset(local(real.train), tuple(map(local, real.validation)), features)
    monkeypatch.setattr("densecap.datasets.files.DATASETS", {"activitynet": mirror})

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
