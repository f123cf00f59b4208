# `make help` lists the targets.

PYTHON ?= python3
APP ?= unsharp
SRC ?= $(or $(firstword $(wildcard apps/$(APP).*)),$(error There is no app '$(APP)'. The apps are: $(APPS)))
APPS = $(sort $(basename $(notdir $(filter-out %.h,$(wildcard apps/*.*)))))
BIN := .venv/bin
READY := .venv/installed

# Quoted for the shell, whatever the name holds.
SOURCE = '$(subst ','\'',$(SRC))'

# The camera is built with its settings in registers. Without FLAGS, its simulation develops a photograph.
ifeq ($(SRC),apps/camera.py)
PRESET := --framing video --clock 148.5 --register height --register width
PRESET += --register gains=256 --register matrix=256,0,0,0,256,0,0,0,256
SHOW := $(if $(FLAGS),,$(BIN)/python examples/develop_photograph.py)
endif
ifneq ($(filter apps/denoise.py apps/wavenet.py,$(SRC)),)
PRESET := --memory 64
endif
ifeq ($(SRC),apps/corners.py)
SHOW := $(if $(FLAGS),,$(BIN)/python examples/mark_corners.py)
endif

# The imagenet app is a script, which fetches its network and then runs the command.
COMMAND = $(if $(filter apps/imagenet.py,$(SRC)),$(BIN)/python $(SOURCE) $(1),$(BIN)/hwgen $(1) $(SOURCE)) $(PRESET) $(FLAGS)

.PHONY: demo verilog sim synth test test-all fuzz formal lint bench setup help

demo: $(READY) ## (default) Sharpen a photograph in simulated hardware, and compare it with NumPy
	@$(BIN)/python examples/sharpen_photograph.py

verilog: $(READY) ## Write the Verilog of APP=name, or of SRC=file, with FLAGS=...
	$(call COMMAND,build)

sim: $(READY) ## Simulate it against the software model
	$(or $(SHOW),$(call COMMAND,sim))

synth: $(READY) ## Synthesise, place and route it
	$(call COMMAND,synth)

test: $(READY) ## Run the tests, on all cores
	$(BIN)/python -m pytest -q -n auto --dist worksteal -m "not slow" $(FLAGS)

test-all: $(READY) ## Run the slow tests too
	$(BIN)/python -m pytest -q -n auto --dist worksteal $(FLAGS)

fuzz: $(READY) ## Check random programs on all cores, for MINUTES=10 or FLAGS="--programs N"
	PYTHONPATH=rtl_tests $(BIN)/python -m fuzz.run $(if $(MINUTES),--minutes $(MINUTES)) $(FLAGS)

formal: $(READY) ## Prove the control of the FIFO, skid register, line buffer, ring, arbiter and burst engines
	$(BIN)/python -m pytest -v -n auto rtl_tests/blocks/test_proofs.py $(FLAGS)

lint: $(READY) ## Check the style, the types and the order of imports
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

bench: $(READY) ## Measure builds and simulation; FLAGS=--synth adds LUTs and MHz
	$(BIN)/python bench/measure.py $(FLAGS)

setup: $(READY) ## Install hwgen and its tools in .venv

help: ## List the targets
	@sed -n 's/^\([a-z-]*\):.*## /\1|/p' Makefile | awk -F'|' '{printf "  make %-9s %s\n", $$1, $$2}'
	@echo "Apps: $(APPS)"

$(READY): pyproject.toml uv.lock
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "hwgen needs Python 3.11 or later: set PYTHON=")'
	test -x $(BIN)/uv || { $(PYTHON) -m venv .venv && $(BIN)/python -m pip install --quiet 'uv>=0.8,<1'; }
	$(BIN)/uv sync --quiet --frozen --inexact --all-extras --compile-bytecode --python $(BIN)/python
	@touch $@
