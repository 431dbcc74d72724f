PYTHON ?= python3
SLICER_PYTHON ?= /usr/bin/python3
STUDIES ?= sample_data/studies
PORT ?= 8000
DATA ?= ../shared/data

BIN := .venv/bin
# A network with loopback alone, where the system allows one. Orthanc listens on every interface, so its tests need it.
ISOLATED = $(shell unshare -rn ip link set lo up 2>/dev/null && echo unshare -rn sh -c \'ip link set lo up \&\& exec \"\$$@\"\' sh)
WEB := apps/ribvert/review/web
INSTALLED := .venv/.installed

.PHONY: run samples test pytest lint lint-pages rib-weights rib-figures fracture-weights fracture-figures vertebra-weights vertebra-figures benchmark training-figures install slicer constraints

run: samples
	@echo "Once the server has started, the worklist is at http://127.0.0.1:$(PORT)/"
	$(BIN)/monailabel start_server --app apps/ribvert --studies "$(STUDIES)" --port $(PORT)

samples: install
	$(BIN)/python sample_data/phantoms.py sample_data/studies
	$(BIN)/python sample_data/fetch.py sample_data/studies

test: lint pytest

pytest: install
	$(BIN)/python sample_data/fetch.py sample_data/studies
	OMP_NUM_THREADS=1 $(ISOLATED) $(BIN)/pytest --numprocesses 2 --dist loadfile --durations 10

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# The pages' scripts and styles. Only this needs Node.
lint-pages:
	npx --yes --package typescript@7.1.2 tsc --project $(WEB)/jsconfig.json
	npx --yes prettier@3.10.3 --print-width 120 --check $(WEB)/*.js $(WEB)/*.ts $(WEB)/*.css apps/ribvert/server/ohif/*

# The shipped rib model, from the public scans in DATA. Its model card says how to lay them out.
rib-weights: install
	PYTHONPATH=sample_data $(BIN)/python recipes/ribs/train.py "$(DATA)" build/ribs

rib-figures: install
	$(BIN)/python recipes/ribs/evaluate.py "$(DATA)"

# The same for the fracture model.
fracture-weights: install
	PYTHONPATH=sample_data:recipes/ribs $(BIN)/python recipes/fractures/train_fractures.py "$(DATA)" build/fractures

fracture-figures: install
	PYTHONPATH=recipes/ribs $(BIN)/python recipes/fractures/evaluate_fractures.py "$(DATA)" --weights recipes/fractures/measured
	PYTHONPATH=recipes/ribs $(BIN)/python recipes/fractures/evaluate_fractures.py "$(DATA)"

# The same for the vertebra model, which starts from an ImageNet trunk that it downloads from Hugging Face.
vertebra-weights: install
	PYTHONPATH=sample_data:recipes/ribs $(BIN)/python recipes/vertebrae/train_vertebrae.py "$(DATA)" build/vertebrae

vertebra-figures: install
	PYTHONPATH=sample_data:recipes/ribs $(BIN)/python recipes/vertebrae/evaluate_vertebrae.py "$(DATA)" build/vertebra-pictures

benchmark: samples
	$(BIN)/python benchmarks/run.py
	$(BIN)/python benchmarks/cohort.py sample_data/studies/phantom_slice.png
	$(BIN)/python benchmarks/reader.py sample_data/studies/LIDC-IDRI-0001.nii.gz
	PYTHONPATH=sample_data $(ISOLATED) $(BIN)/python benchmarks/archive.py sample_data/studies/LIDC-IDRI-0001.nii.gz

# The figures in docs/training.md. They take about two hours on two cores.
training-figures: export PYTHONPATH := sample_data:recipes/ribs:recipes/vertebrae
training-figures: install
	$(BIN)/python benchmarks/rounds.py "$(DATA)"
	$(BIN)/python benchmarks/rounds.py "$(DATA)" --wrong
	$(BIN)/python benchmarks/streaming.py build/streaming
	$(BIN)/python benchmarks/kills.py --wait 24
	$(BIN)/python benchmarks/learning_curve.py "$(DATA)" build/learning-curve

install: $(INSTALLED)

# The list is complete, so pip resolves nothing and builds none of MONAI Label's unused dependencies.
# ribvert goes in last, so that its `monailabel` script replaces upstream's.
$(INSTALLED): constraints.txt pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --no-deps --requirement constraints.txt
	$(BIN)/python -m pip install --no-deps --no-build-isolation --editable .
	touch $@

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 15) or sys.exit("ribvert needs Python 3.15: try make PYTHON=python3.15")'
	$(PYTHON) -m venv .venv

# 3D Slicer's own readers and writers, for one test. They take 1 GB, in an environment of their own, as they
# are built for no Python after 3.13.
slicer: .venv/slicer/.installed

.venv/slicer/.installed: | $(BIN)/python
	$(SLICER_PYTHON) -m venv --without-pip .venv/slicer
	$(BIN)/python -m pip --python .venv/slicer/bin/python install slicer-core==5.13.31053.0
	touch $@

# Needs uv. Keeps the present pins wherever pyproject.toml still allows them.
constraints:
	uv pip compile pyproject.toml --all-extras --universal --python-version 3.15 --no-annotate --quiet \
		--custom-compile-command "make constraints" --output-file constraints.txt
