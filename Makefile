# Each target sets up what it needs, in .venv and build/.

PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
ONNXRUNTIME_ROOT ?= build/onnxruntime
PYTEST_OPTIONS := --numprocesses auto --maxprocesses 3 --dist loadfile --no-loadscope-reorder -m "not web"
# One for CUDA 12, and one for CUDA 13.
GPU_RUNTIMES := build/onnxruntime-gpu-1.26.0 build/onnxruntime-gpu-1.32.0
UV := build/uv/bin/uv
NATIVE_SOURCES := pyproject.toml CMakeLists.txt cythonize.cmake $(shell find cython_kernels -type f -not -name '*.pyc')

# The goals of one command share one install, so that no package changes under a running test.
DEV_GOALS := test-slow test-all test-device-code test-provider test-clang lint stress
EXTRAS := test$(if $(filter $(DEV_GOALS),$(MAKECMDGOALS)),-dev)$(if $(filter bench,$(MAKECMDGOALS)),-bench)
HAS_PIP := $(VENV)/.has-pip
HAS_PACKAGES := $(VENV)/.has-packages-$(EXTRAS)
HAS_KERNELS := $(VENV)/.has-kernels
INSTALLED := $(HAS_PACKAGES) $(HAS_KERNELS)

export ONNXRUNTIME_ROOT
export ORT_DISABLE_TELEMETRY := 1
# Most builds of the library repeat steps of another, which these caches take once. ccache is used if it is there.
export ONNX_OPS_CYTHON_CACHE := $(abspath build/cythonized)
export CMAKE_C_COMPILER_LAUNCHER := $(shell command -v ccache)
export CCACHE_DIR := $(abspath build/compiled)
export CCACHE_BASEDIR := $(CURDIR)
# Otherwise pip's builds call the compiler gcc and CMake's call it cc, which ccache takes for two.
export CC
# Few of the installed modules are ever imported. So pip compiles none, and Python must keep those that it compiles.
PIP_INSTALL := $(BIN)/pip install --quiet --no-compile
unexport PYTHONDONTWRITEBYTECODE
# CMake's builds choose their own number of jobs.
unexport MAKEFLAGS

# Miniconda may be known only by its folder, in CONDA.
CONDA_PROGRAM ?= $(firstword $(shell command -v micromamba; command -v mamba; command -v conda; true) \
    $(if $(CONDA),$(wildcard $(CONDA)/bin/conda)))
# The lock guards conda's cache of packages. What a failure leaves must not pass for the target.
conda_create = mkdir -p build && flock build/conda.lock $(or $(CONDA_PROGRAM),$(error $@ needs micromamba or conda)) \
    create --yes --quiet --prefix $(abspath $@) --override-channels --channel conda-forge $(1) || { rm -rf $@; exit 1; }
pip_install_into = rm -rf $(1) $(1).partial && $(PIP_INSTALL) --target $(1).partial $(2) && mv $(1).partial $(1)
comma := ,

.PHONY: demo test test-slow test-all test-oldest test-device-code test-provider test-web lint stress bench test-gpu

demo: $(INSTALLED)
	$(BIN)/python models/audience.py

test: $(INSTALLED)
	$(BIN)/pytest $(PYTEST_OPTIONS) --part quick

test-slow test-all: test-%: $(INSTALLED) $(ONNXRUNTIME_ROOT) build/linux/glibc
	$(BIN)/pytest $(PYTEST_OPTIONS) --part $* --durations 20 $(if $(QUICK),--sample)

# Most of the time goes to these, which try our own code on much data, and ask little of the dependencies.
MUCH_DATA := $(patsubst %,tests/%.py,kernels/test_methods graph/test_large_graphs \
    conformance/test_large conformance/test_properties conformance/test_rows)

test-oldest: build/oldest/.has-kernels
	build/oldest/bin/pytest $(PYTEST_OPTIONS) --part quick $(if $(QUICK),--sample $(MUCH_DATA:%=--ignore %))

# These build in the same folders as the slow tests, and as each other, so they wait their turn.
test-device-code test-provider stress: | $(filter test-slow test-all,$(MAKECMDGOALS))
test-provider: | $(filter test-device-code,$(MAKECMDGOALS))

test-device-code: $(INSTALLED)
	$(BIN)/python -m tests.cuda.device_code $(if $(QUICK),--quick)

test-provider: $(INSTALLED) $(GPU_RUNTIMES)
	$(BIN)/python -m tests.cuda.provider $(GPU_RUNTIMES)

test-web: $(INSTALLED) build/web/node_modules
	$(BIN)/pytest tests/web

lint: $(HAS_PACKAGES)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	PATH="$(abspath $(BIN)):$$PATH" cython-lint $(filter %.pyx %.pxd,$(NATIVE_SOURCES)) tests/kernels/*.pyx
	$(BIN)/mypy

stress: $(INSTALLED)
	ONNX_OPS_STRESS_SCALE=10 $(BIN)/pytest tests/stress

bench: $(INSTALLED) build/cpp-peers.so
	$(BIN)/python -m benchmarks $(SECTIONS)

# In the current environment, so that it works offline.
test-gpu:
	$(PYTHON) tests/cuda/gpu.py $(STEPS)

SETUP_PYTHON := $(or $(wildcard $(BIN)/python),$(PYTHON))

# An older pip has no --only-deps.
$(HAS_PIP):
	@command -v $(SETUP_PYTHON) >/dev/null || { echo "There is no $(SETUP_PYTHON): install Python, or set PYTHON=" >&2; exit 1; }
	@$(SETUP_PYTHON) platforms/check_setup.py
	test -x $(BIN)/pip || $(SETUP_PYTHON) -m venv $(VENV)
	$(PIP_INSTALL) 'pip>=26.2'
	touch $@

$(HAS_PACKAGES): pyproject.toml | $(HAS_PIP)
	$(PIP_INSTALL) --only-deps ".[$(subst -,$(comma),$(EXTRAS))]"
	touch $@

$(HAS_KERNELS): $(NATIVE_SOURCES) | $(HAS_PACKAGES)
	@echo "Building the kernels in $(VENV). That takes a few minutes, once."
	$(PIP_INSTALL) --no-deps --editable . -C build-dir=build/editable
	touch $@

# Each of our dependencies at the oldest version that pyproject.toml allows, and the newest test tools that suit those.
build/oldest/versions.txt: pyproject.toml | $(UV)
	$(UV) venv --quiet --clear --python $(BIN)/python $(@D)
	$(UV) pip compile --quiet --python $(@D) --resolution lowest-direct --only-binary :all: $< > $@.partial
	$(UV) pip install --quiet --python $(@D) --requirements $< --extra test --constraints $@.partial
	mv $@.partial $@

# After the first build, from which the caches have every step.
build/oldest/.has-kernels: build/oldest/versions.txt $(NATIVE_SOURCES) | $(HAS_KERNELS)
	$(UV) pip install --quiet --python $(@D) --no-deps --reinstall --editable . -C build-dir=build/oldest-editable
	touch $@

$(UV): | $(HAS_PIP)
	$(call pip_install_into,build/uv,'uv>=0.9')

# No wheel has ONNX Runtime's C header.
$(ONNXRUNTIME_ROOT):
	$(call conda_create,'onnxruntime-cpp=1.24.2=*cpu')

build/cpp-libraries:
	$(call conda_create,libhwy=1.4 libboost-headers=1.91)

build/cpp-peers.so: benchmarks/peers/cpp.cc | build/cpp-libraries
	$(CXX) -std=c++17 -O3 -march=native -DNDEBUG -shared -fPIC $< -o $@ \
	    -isystem $|/include -L$|/lib -Wl,-rpath,$(abspath $|/lib) -lhwy_contrib -lhwy

build/onnxruntime-gpu-%: | $(HAS_PIP)
	$(call pip_install_into,$@,--no-deps onnxruntime-gpu==$*)

build/web/node_modules: tests/web/package.json tests/web/package-lock.json
	@command -v npm >/dev/null || { echo "make test-web needs Node.js 20 or later, with npm" >&2; exit 1; }
	mkdir -p $(@D)
	cp $^ $(@D)
	cd $(@D) && npm ci --ignore-scripts --no-audit --no-fund || { rm -rf node_modules; exit 1; }

include platforms/platforms.mk
