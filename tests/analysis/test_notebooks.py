"""Each notebook, unchanged, from top to bottom. They share a kernel for its imports alone."""

import nbformat
import pytest
import runs
from jupyter_client import AsyncKernelManager
from jupyter_core.utils import run_sync
from nbclient import NotebookClient

from densecap.data.demo import demo_files

NOTEBOOKS = sorted((runs.REPOSITORY / "notebooks").glob("*.ipynb"))
FIGURES = dict(zip(NOTEBOOKS, (2, 3, 5, 5, 2), strict=True))
# A local experiment hides the shipped one of its name.
SMALL_DEMO = """
data: {dataset: demo, rows: 16}
model: {width: 32, dropout: 0.0}
optimizer: {lr: 0.005}
decoding: {samples: 4}
trainer: {max_epochs: 4, check_val_every_n_epoch: 2, accelerator: cpu}
"""


@pytest.fixture(scope="module")
def execute(tmp_path_factory):
    folder = tmp_path_factory.mktemp("notebooks")
    demo_files(folder / "data" / "demo", train=32, val=8)
    (folder / "experiments").mkdir()
    (folder / "experiments" / "demo.yaml").write_text(SMALL_DEMO)
    kernel = AsyncKernelManager()

    def execute(notebook):
        notebook.cells.insert(0, nbformat.v4.new_code_cell("%reset -f"))
        place = {"metadata": {"path": str(folder)}}
        client = NotebookClient(notebook, kernel, timeout=600, resources=place)
        try:
            client.execute()
        finally:
            client.kc.stop_channels()
        return [output for cell in notebook.cells for output in cell.get("outputs", ())]

    yield execute
    run_sync(kernel.shutdown_kernel)(now=True)


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_it_runs_and_is_committed_without_outputs(execute, path):
    notebook = nbformat.read(path, 4)
    assert not any(cell.get("outputs") or cell.get("execution_count") for cell in notebook.cells)
    assert sum("parameters" in cell.metadata.get("tags", ()) for cell in notebook.cells) == 1
    shown = [output.data for output in execute(notebook) if "data" in output]
    assert sum("image/png" in data for data in shown) == FIGURES[path]
    assert any("<table" in data.get("text/html", "") for data in shown)
