BIN := .venv/bin
# Nothing is compiled. The exceptions are pure Python, but publish no wheels.
INSTALL := $(BIN)/python -m pip install --constraint constraints.txt \
	--only-binary :all: --no-binary antlr4-python3-runtime,docopt,srt

.PHONY: demo test lint install always

# Train on generated data, and print scores and a few captions.
demo: .venv/.installed
	$(BIN)/python run.py experiment=demo

test: .venv/.installed-dev
	OMP_NUM_THREADS=1 $(BIN)/python -m pytest -n 2 --dist loadfile

lint: .venv/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

install: .venv/.installed

# Checked every time, since .venv may be from another Python. `make PYTHON=PATH` is tried first.
.venv/pyvenv.cfg: always
	@sh scripts/make_venv.sh

.venv/.installed: pyproject.toml constraints.txt .venv/pyvenv.cfg
	$(INSTALL) --editable .
	touch $@

.venv/.installed-dev: pyproject.toml constraints.txt .venv/pyvenv.cfg
	$(INSTALL) --editable '.[dev]'
	touch $@ .venv/.installed
