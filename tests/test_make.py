"""How `make` finds its Python. PATH holds only fake interpreters and a fake uv."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
WANTED = (ROOT / ".python-version").read_text().strip()
OTHER = "3.99"

# `-c` runs on the real interpreter, under the fake's version. The rest is only logged.
PYTHON = """#!/bin/sh
{guard}
if [ "$1" = -c ]; then
    exec "{real}" -I -c "import sys; sys.version_info = {version}; sys._base_executable = '$0'
sys.modules['pip'] = sys.modules['ensurepip'] = sys; {patch}
$2"
fi
echo "{name} $*" >>"$HOME/calls"
for last; do :; done
case "$*" in
"-m venv "*) mkdir -p "$last/bin"; cp "$0" "$last/bin/python"; touch "$last/pyvenv.cfg" ;;
"-m pip install "*" uv") cp "$HOME/index/uv" "${{0%/*}}" ;;
esac
"""
UV = """#!/bin/sh
echo "uv $*" >>"$HOME/calls"
[ -x "$HOME/fetched/python" ] || { echo "no network" >&2; exit 2; }
[ "$2" != find ] || echo "$HOME/fetched/python"
"""
# What pyenv's shim does where .python-version names a version that pyenv lacks.
SHIM = "[ ! -e .python-version ] || exit 127"

pytestmark = pytest.mark.skipif(not shutil.which("make"), reason="make is not on PATH")


class Machine:
    def __init__(self, home):
        self.home, self.clone = home, home / "my clone"
        shutil.copytree(ROOT / "scripts", self.clone / "scripts")
        for name in ("Makefile", ".python-version", "pyproject.toml", "constraints.txt"):
            shutil.copy(ROOT / name, self.clone)
        (home / "tools").mkdir()
        for tool in ("make", "sh", "tr", "mktemp", "rm", "mv", "cp", "mkdir", "touch"):
            (home / "tools" / tool).symlink_to(shutil.which(tool))

    def program(self, path, text):
        (self.home / path).parent.mkdir(parents=True, exist_ok=True)
        (self.home / path).write_text(text)
        (self.home / path).chmod(0o755)

    def python(self, path, version, guard="", patch=""):
        fields = {"real": sys.executable, "name": version, "guard": guard, "patch": patch}
        self.program(path, PYTHON.format(version=tuple(map(int, version.split("."))), **fields))

    def make(self, *words):
        """The finished process, and what the fakes were asked to do."""
        (self.home / "calls").write_text("")
        path = os.pathsep.join(str(self.home / name) for name in ("shims", "my bin", "tools"))
        environment = {"PATH": path, "HOME": str(self.home), "TMPDIR": str(self.home)}
        done = subprocess.run(
            ["make", *words], cwd=self.clone, env=environment, capture_output=True, text=True
        )
        return done, (self.home / "calls").read_text().splitlines()

    def demo(self, *words):
        done, calls = self.make("demo", *words)
        assert done.returncode == 0, done.stderr
        assert calls[-1] == f"{WANTED} run.py experiment=demo"
        return calls


@pytest.fixture
def machine(tmp_path):
    machine = Machine(tmp_path)
    machine.python("shims/python3", OTHER, guard=SHIM)
    return machine


@pytest.mark.parametrize("name", [f"python{WANTED}", "python3", "python"])
def test_the_named_python_is_found_behind_a_failing_shim(machine, name):
    machine.program(f"shims/python{WANTED}", "#!/bin/sh\nexit 127\n")
    machine.python(f"my bin/{name}", WANTED)
    made, installed, _ = machine.demo()
    assert made == f"{WANTED} -m venv .venv"
    assert "--constraint constraints.txt --only-binary :all:" in installed
    assert len(machine.demo()) == 1


@pytest.mark.parametrize(
    "patch",
    [
        "sys.modules['ensurepip'] = None",
        "sys.implementation.name = 'pypy'",
        "import sysconfig; sysconfig.get_config_var = {'Py_GIL_DISABLED': 1}.get",
    ],
)
def test_a_python_that_cannot_install_the_wheels_is_passed_over(machine, patch):
    machine.python(f"shims/python{WANTED}", WANTED, patch=patch)
    machine.python(f"my bin/python{WANTED}", WANTED)
    assert "my bin" in machine.make("install")[0].stdout


def test_a_python_can_be_given(machine):
    machine.python("elsewhere/python", WANTED)
    machine.demo(f"PYTHON={machine.home}/elsewhere/python")


def test_the_tests_get_their_tools_after_the_demo(machine):
    machine.python("my bin/python3", WANTED)
    machine.demo()
    _, (installed, tested) = machine.make("test")
    assert "--only-binary :all:" in installed
    assert installed.endswith(".[dev]")
    assert tested.startswith(f"{WANTED} -m pytest")
    assert len(machine.demo()) == 1


@pytest.mark.parametrize("broken", [False, True])
def test_a_venv_of_another_python_is_set_aside(machine, broken):
    machine.python("my bin/python3", WANTED)
    machine.python("my clone/.venv/bin/python", OTHER, guard="exit 127" if broken else "")
    for name in ("pyvenv.cfg", ".installed"):
        (machine.clone / ".venv" / name).touch()
        os.utime(machine.clone / ".venv" / name, (1e9, 1e9))
    for name in ("pyproject.toml", "constraints.txt"):
        os.utime(machine.clone / name, (0, 0))
    assert "pip install" in machine.demo()[1]
    assert len(list(machine.clone.glob(".venv.old.*/.venv/.installed"))) == 1


@pytest.mark.parametrize("own_uv", [UV, "#!/bin/sh\nexit 2\n", None], ids=["works", "old", "none"])
def test_uv_fetches_a_missing_python_and_pip_a_missing_uv(machine, own_uv):
    machine.program("index/uv", UV)
    machine.python("fetched/python", WANTED)
    if own_uv:
        machine.program("my bin/uv", own_uv)
    calls = machine.demo()
    assert f"uv python install --no-bin {WANTED}" in calls
    assert (f"{OTHER} -m pip install --only-binary :all: uv" in calls) == (own_uv != UV)
    assert not [*machine.home.glob("tmp*"), *machine.clone.glob(".venv.*")]


@pytest.mark.parametrize("index_answers", [True, False])
def test_one_line_says_what_to_install_if_nothing_can_be_fetched(machine, index_answers):
    if index_answers:
        machine.program("index/uv", UV)
    machine.python("my clone/.venv/bin/python", OTHER)
    done, calls = machine.make("demo")
    advice, from_make = done.stderr.splitlines()
    assert done.returncode
    assert advice.startswith(f"Install Python {WANTED}")
    assert from_make.startswith("make")
    assert ("no network" in (machine.clone / ".venv.log").read_text()) == index_answers
    assert not [call for call in calls if "--editable" in call]
    assert (machine.clone / ".venv/bin/python").exists()
