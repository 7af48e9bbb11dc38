"""Exporting a model, and loading one from a folder, a URL or a Hub of our own on loopback."""

import hashlib
import shutil
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

import pytest
import runs
import torch
import yaml

from densecap import DenseCaptioner, InputError
from densecap.cli import main
from densecap.inference import exported

COMMIT = "c0ffee" + "0" * 34


@pytest.fixture(scope="module")
def folder(finished_run, tmp_path_factory):
    output = tmp_path_factory.mktemp("exported")
    assert main(["export", str(finished_run), "--output", str(output)]) == 0
    return output


@pytest.fixture
def address(folder, finished_run, tmp_path, monkeypatch):
    """Serves each file under any folder, as the Hub does under OWNER/NAME/resolve/REVISION."""
    files = {
        path.name: path for path in (*folder.iterdir(), finished_run / "checkpoints/best.ckpt")
    }

    class Files(BaseHTTPRequestHandler):
        def do_HEAD(self):
            path = files.get(self.path.partition("?")[0].rpartition("/")[2])
            body = path.read_bytes() if path else b"<html>Sign in</html>"
            self.send_response(200)
            self.send_header("Content-Length", str(len(body)))
            self.send_header("ETag", f'"{hashlib.sha256(body).hexdigest()}"')
            self.send_header("X-Repo-Commit", COMMIT)
            self.end_headers()
            return body

        def do_GET(self):
            self.wfile.write(self.do_HEAD())

    monkeypatch.setenv("DENSECAP_CACHE", str(tmp_path / "cache"))
    with ThreadingHTTPServer(("127.0.0.1", 0), Files) as server:
        Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def test_every_form_predicts_what_the_checkpoint_does(folder, finished_run, files, address):
    expected = DenseCaptioner.load(finished_run / "checkpoints/best.ckpt").predict(
        files[2], files[1]
    )
    for model in (finished_run, folder, f"{address}/best.ckpt?key=1", f"{address}/model/"):
        found = DenseCaptioner.load(model).predict(files[2], files[1])
        assert (found, found.origin) == (expected, expected.origin)
    with pytest.raises(InputError, match="web page: Sign in"):
        DenseCaptioner.load(f"{address}/private.ckpt")


def test_a_hub_name_in_a_new_process(finished_run, files, address, tmp_path):
    hub = {
        "HF_ENDPOINT": address,
        "HF_HUB_CACHE": str(tmp_path / "hub"),
        "HF_HUB_DISABLE_TELEMETRY": "1",
    }
    words = "--features", files[2], "--videos", files[1], "--output", tmp_path / "p.json"
    runs.finish(runs.command("predict", "--checkpoint", "hf://lab/model", *words, env=hub))
    assert runs.read(tmp_path / "p.json") == runs.read(finished_run / "predictions.json")


def test_fine_tuning_from_a_url_keeps_its_key_out_of_the_checkpoint(
    finished_run, files, address, tmp_path
):
    tuned = runs.run(
        files, tmp_path / "run", f"init_from={address}/m/?key=SECRET", "optimizer.lr=0"
    )
    runs.assert_same_weights(finished_run, tuned)
    assert b"SECRET" not in (tuned / "checkpoints/best.ckpt").read_bytes()


def test_the_card_has_the_scores_of_that_checkpoint_only(folder, finished_run, tmp_path):
    card, metrics = (folder / "README.md").read_text(), runs.read(finished_run / "metrics.json")
    assert yaml.safe_load(card.split("---")[1])["library_name"] == "densecap"
    assert metrics["signature"] in card and f"| {metrics['meteor']:.2f} |" in card
    assert "stream 1" in card
    assert not any(
        str(finished_run.parent).encode() in path.read_bytes() for path in folder.iterdir()
    )
    words = ["export", str(finished_run / "checkpoints/last.ckpt"), "--output", str(tmp_path)]
    assert main(words) == 0
    assert "None are recorded" in (tmp_path / "README.md").read_text()
    (tmp_path / "README.md").write_text("Mine.")
    assert main(words) == 1
    assert (tmp_path / "README.md").read_text() == "Mine."


def test_tied_weights_and_any_keys_survive(tmp_path):
    table = torch.arange(6.0).view(2, 3)
    exported.write_folder({"a": table, "b": {3: table, "$tensor": [table.T, None]}}, tmp_path)
    found = exported.read_folder(tmp_path)
    assert found["a"] is found["b"][3]
    assert torch.equal(found["b"]["$tensor"][0], table.T)


@pytest.mark.parametrize("name", [exported.CONFIG, exported.WEIGHTS])
def test_a_damaged_folder_is_refused(name, folder, tmp_path):
    path = shutil.copytree(folder, tmp_path / "copy") / name
    path.write_bytes(path.read_bytes()[:-40])
    with pytest.raises(InputError, match="is damaged"):
        DenseCaptioner.load(path.parent)
