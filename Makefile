# Any Python 3 that can install uv. uv then finds or downloads the version in .python-version.
PYTHON ?= python3
PORT ?= 8000
REMOTE ?= origin

PYTHON_VERSION := $(shell cat .python-version)
BIN := .venv/bin
BENCH_BIN := build/bench-venv/bin
NODE_BIN := static/node_modules/.bin
UV_REQUIREMENT := $(shell grep '^uv==' requirements.lock)
UV := build/$(subst ==,-,$(UV_REQUIREMENT))/bin/uv
INSTALL := $(UV) pip install --quiet --compile-bytecode --editable .

.PHONY: serve setup setup-dev build test lint format bench timings deploy lock

serve: setup
	$(BIN)/crtlab serve --port $(PORT)

setup: .venv/.runtime-installed

setup-dev: .venv/.dev-installed

build: setup
	$(BIN)/crtlab build --out dist

# Each of `lint` and `build` leaves a core idle for part of its time, so they run together.
test: setup-dev static/node_modules/.package-lock.json
	$(MAKE) --jobs 2 lint build
	$(BIN)/python tests/provision.py
	OPENBLAS_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist loadfile --no-loadscope-reorder

lint: setup-dev static/node_modules/.package-lock.json bench/node_modules/.package-lock.json
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(NODE_BIN)/biome ci --colors=off --error-on-warnings
	$(BIN)/python -m site_builder.result_types
	$(NODE_BIN)/tsc --checkJs

format: setup-dev static/node_modules/.package-lock.json
	$(BIN)/ruff format
	$(BIN)/ruff check --fix
	$(NODE_BIN)/biome check --write

# The peers get their own environment, because one of them does not support the locked NumPy.
bench: bench/node_modules/.package-lock.json | $(UV)
	$(UV) venv --quiet --allow-existing --python $(PYTHON_VERSION) $(dir $(BENCH_BIN))
	grep -v '^numpy==' requirements.lock | \
		$(INSTALL) --python $(BENCH_BIN)/python --constraints - --group dev --requirements bench/requirements.txt
	$(BENCH_BIN)/python tests/provision.py
	$(BENCH_BIN)/python -m bench $(JOBS)

timings: setup-dev
	$(BIN)/python tests/provision.py
	$(BIN)/python -m bench.timings $(FEATURES)

deploy: build
	$(BIN)/python -m site_builder.deploy dist $(REMOTE)

# `make lock UPGRADE=--upgrade` moves every package to its latest release.
lock: | $(UV)
	$(UV) pip compile --quiet --universal --python-version $(PYTHON_VERSION) --no-header --no-annotate $(UPGRADE) \
		pyproject.toml --all-extras --group dev --output-file requirements.lock

# Run outside the checkout, where pyenv would refuse to start if it lacked the version in .python-version.
$(UV):
	cd / && $(PYTHON) -m venv --clear "$(CURDIR)/$(dir $(@D))"
	$(@D)/python -m pip install --quiet $(UV_REQUIREMENT)

# Recreate an environment whose interpreter is missing or has another version.
ifeq ($(filter $(PYTHON_VERSION).%,$(shell $(BIN)/python --version 2>/dev/null)),)
.PHONY: .venv/pyvenv.cfg
endif
.venv/pyvenv.cfg: | $(UV)
	$(UV) venv --quiet --clear --python $(PYTHON_VERSION) .venv

.venv/.runtime-installed: .venv/pyvenv.cfg requirements.lock pyproject.toml | $(UV)
	$(INSTALL) --python $(BIN)/python --constraints requirements.lock
	$(BIN)/python -m compileall -q $(dir $(wildcard */__init__.py))
	touch $@

.venv/.dev-installed: .venv/.runtime-installed | $(UV)
	@echo "Installing the test tools. PyTorch is a download of up to 3 GB."
	$(INSTALL) --python $(BIN)/python --requirements requirements.lock
	touch $@

%/node_modules/.package-lock.json: %/package-lock.json
	npm ci --prefix $* --engine-strict --ignore-scripts --no-audit --no-fund
