PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt

.PHONY: demo test stubs bench test-gpu test-oldest test-install

demo: $(VENV)/.plot
	$(BIN)/python examples/adult.py

test: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/python -m pytest --numprocesses 2 --dist loadfile

stubs: $(VENV)/.dev
	$(BIN)/python tests/stubs.py

bench: $(VENV)/.bench
	$(BIN)/python -m benchmarks

# It installs nothing, so it needs no network: $(PYTHON) must have a CUDA build of torch, and the dev and bench extras.
GPU_TABLES ?= build/gpu.md
test-gpu:
	@$(PYTHON) -c "import sys, torch; sys.exit(None if torch.cuda.is_available() else \
		f'There is no GPU: torch {torch.__version__} sees no CUDA device. Nothing was tested.')"
	$(PYTHON) -m pytest -m cuda --numprocesses 4 tests/devices
	mkdir -p $(dir $(GPU_TABLES))
	$(PYTHON) -m benchmarks --device cuda rates auc streams dice surfaces bandwidth > $(GPU_TABLES)
	@cat $(GPU_TABLES)

# The tests that depend on torch, torchmetrics, Lightning, NumPy, pandas and SciPy, on the oldest versions allowed.
OLDEST_TESTS := project/test_upstream.py metrics classification/test_scores.py classification/test_classes.py \
	groups/test_groups.py report/test_report.py distributed trainer/test_lightning.py \
	report/test_subgroups.py segmentation/test_lesions.py stats/test_intervals.py
test-oldest:
	# conda-forge has that torch without CUDA, which would be gigabytes.
	micromamba create --quiet --yes --prefix ./.venv-oldest --channel conda-forge python=3.11 pip "pytorch=2.4.0=cpu*"
	.venv-oldest/bin/python -m pip install --quiet --constraint constraints-oldest.txt --editable ".[plot]" \
		accelerate hypothesis "jsonargparse[signatures]<5" nibabel polars pytest pytest-timeout pytest-xdist scikit-learn
	.venv-oldest/bin/python -m pytest --numprocesses 2 --dist loadfile $(OLDEST_TESTS:%=tests/%)

# A wheel, and then the last commit, each installed with no extras and used outside the checkout.
test-install:
	set -e; work=$$(mktemp -d); trap 'rm -rf "$$work" "$(CURDIR)/build"' EXIT; cd "$$work"; \
	$(PYTHON) -m pip wheel --quiet --no-deps "$(CURDIR)"; \
	for source in torchfair-*.whl "git+file://$(CURDIR)"; do \
		$(PYTHON) -m venv --clear clean; \
		clean/bin/python -m pip install --quiet --constraint "$(CURDIR)/constraints.txt" "$$source"; \
		clean/bin/python "$(CURDIR)/tests/programs/bare_install.py"; \
	done

$(VENV)/.base: pyproject.toml constraints.txt
	$(PYTHON) -m venv $(VENV)
	$(INSTALL) --editable .
	touch $@

$(VENV)/.dev $(VENV)/.bench $(VENV)/.plot: $(VENV)/.%: $(VENV)/.base
	$(INSTALL) --editable ".[$*]"
	touch $@
