"""Two CPU processes, started by Lightning or as two nodes."""

import csv
import socket
import sys

import pytest
import runs

from densecap import evaluate

LOOPBACK = {
    "MASTER_ADDR": "127.0.0.1",
    "GLOO_SOCKET_IFNAME": "lo" if sys.platform == "linux" else "lo0",
}


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return str(server.getsockname()[1])


@pytest.mark.parametrize("nodes", [1, 2])
def test_one_folder_and_each_video_scored_once(files, tmp_path, nodes):
    settings = [
        f"trainer.num_nodes={nodes}",
        f"trainer.devices={3 - nodes}",
        "trainer.strategy=ddp",
    ]
    arguments = runs.arguments(files, "null", *settings, "decoding=greedy", "select_on=validation")
    arguments = [each for each in arguments if not each.startswith("decoding.")]
    environment = LOOPBACK | {"MASTER_PORT": free_port()}
    processes = [
        runs.command("train", *arguments, cwd=tmp_path, env=environment | {"NODE_RANK": str(node)})
        for node in range(nodes)
    ]
    outputs = [runs.finish(process) for process in processes]
    assert "".join(outputs).count("Signature") == 1
    (folder,) = (tmp_path / "runs" / "custom").iterdir()

    # Five videos do not divide between two processes; the final scores come from one alone.
    metrics = runs.read(folder / "metrics.json")
    alone = evaluate(folder / "predictions.json", [files[1]])
    assert metrics["selected_on"]["value"] == pytest.approx(
        alone["meteor"] + alone["soda_c"], abs=1e-3
    )
    (log,) = folder.glob("logs/*/metrics.csv")
    with log.open() as file:
        assert max(int(row["step"]) for row in csv.DictReader(file)) == 4  # 24 videos, 2 x 8 a step
