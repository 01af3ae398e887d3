# Wheels and tests for each platform, all made on Linux x86-64. A platform's files are in build/NAME.

.PHONY: wheel-linux wheel-arm wheel-windows wheel-macos test-arm test-clang test-windows
.PHONY: list-ci-packages ci-downloads

CONDA_PLATFORM_arm := linux-aarch64
CONDA_PLATFORM_windows := win-64
CONDA_PLATFORM_macos := osx-arm64
TAG_linux := manylinux_2_28_x86_64
TAG_arm := linux_aarch64
TAG_windows := win_amd64
TAG_macos := macosx_13_0_arm64
PACKAGES_arm := gcc-aarch64-linux-gnu libc6-dev-arm64-cross libstdc++6-arm64-cross qemu-user
PACKAGES_clang := clang
PACKAGES_windows := gcc-mingw-w64-x86-64-win32 wine wine64
PACKAGE_SOURCES := $(NATIVE_SOURCES) $(shell find onnx_ops -name '*.py')

export GLIBC_ROOT := $(abspath build/linux/glibc/x86_64-conda-linux-gnu/sysroot)
export ZIG := $(abspath build/zig/ziglang/zig)

need = @for program in $(2); do command -v $$program >/dev/null || \
    { echo "$$program is missing. On Debian or Ubuntu: apt-get install $(PACKAGES_$(1))" >&2; exit 1; }; done

list-ci-packages:
	@echo $(PACKAGES_arm) $(PACKAGES_clang)

# What .ci/run fetches beside `make test`. None of it touches .venv.
ci-downloads: $(ONNXRUNTIME_ROOT) build/linux/glibc build/arm/python build/web/node_modules

wheel-linux wheel-arm wheel-windows wheel-macos: wheel-%: build/%/dist

build/linux/dist: | build/linux/glibc
build/arm/dist: | build/arm/python
build/windows/dist: | build/windows/python
build/macos/dist: | build/macos/python $(ZIG)

# The wheel, and beside it the standalone library.
$(patsubst %,build/%/dist,linux arm windows macos): build/%/dist: platforms/%.cmake $(PACKAGE_SOURCES) | $(HAS_PIP)
	$(call need,$*,$(shell sed -n 's/^set(CMAKE_C_COMPILER \(.*gcc\))/\1/p' $<))
	rm -rf $@ $@.partial
	$(BIN)/pip wheel --quiet --no-deps --wheel-dir $@.partial . -C build-dir=build/$*/objects \
	    -C cmake.toolchain-file=$< -C wheel.tags=cp311-abi3-$(TAG_$*) $(if $(filter linux,$*),,-C install.strip=false \
	    -C cmake.define.ONNX_OPS_TARGET_PYTHON=$(abspath build/$*/python))
	cd $@.partial && $(abspath $(BIN))/python -m zipfile --extract *.whl unpacked && \
	    mv unpacked/onnx_ops/*onnx_ops.* . && rm -r unpacked
	mv $@.partial $@

$(patsubst %,build/%/python,arm windows macos): build/%/python:
	export CONDA_OVERRIDE_GLIBC=2.28 CONDA_OVERRIDE_OSX=13 CONDA_SUBDIR=$(CONDA_PLATFORM_$*) && \
	    $(call conda_create,python=3.11)

build/linux/glibc:
	$(call conda_create,sysroot_linux-64=2.28)

$(ZIG): | $(HAS_PIP)
	$(call pip_install_into,build/zig,'ziglang==0.17.*')

# The other compiler, on this machine.

test-clang: $(INSTALLED)
	$(call need,clang,clang)
	PATH="$(abspath $(BIN)):$$PATH" CC=clang cmake -S . -B build/clang -G Ninja -DCMAKE_BUILD_TYPE=Release \
	    -DPython_EXECUTABLE=$(abspath $(BIN)/python)
	$(BIN)/cmake --build build/clang
	ONNX_OPS_TEST_LIBRARY=$(abspath build/clang/libonnx_ops.so) $(BIN)/pytest --few tests/conformance

# Arm, under qemu.

ARM_TESTS ?= tests/conformance tests/project/test_promises.py tests/arrays/test_functions.py
ARM_QUICK_TESTS = --few tests/conformance
ARM_PYTHON := PYTHONPATH=$(abspath build/arm/packages) \
    qemu-aarch64 -cpu neoverse-n1 -L $(abspath build/arm/root) $(abspath build/arm/python/bin/python3.11)

test-arm: build/arm/packages build/arm/root
	$(call need,arm,qemu-aarch64)
	$(ARM_PYTHON) -c "from onnx_ops import _native; assert _native.instruction_set() == 'neon'"
	$(ARM_PYTHON) -m pytest -m "not frameworks" $(if $(QUICK),$(ARM_QUICK_TESTS),$(ARM_TESTS))

# Here pip does compile the modules, which would be far slower under qemu.
build/arm/packages: build/arm/dist
	$(call pip_install_into,$@,--compile --only-binary :all: --python-version 3.11 --platform $(TAG_arm) \
	    $(foreach minor,17 24 25 26 27 28,--platform manylinux_2_$(minor)_aarch64) $</*.whl pytest)

# ONNX Runtime crashes on the /proc/cpuinfo of an x86 machine, and qemu looks for each file in this folder first.
build/arm/root:
	mkdir -p $@/proc
	ln -s /usr/aarch64-linux-gnu/lib $@/lib
	printf 'processor\t: %d\nCPU implementer\t: 0x41\nCPU architecture: 8\nCPU part\t: 0xd0c\n\n' \
	    $$(seq 0 $$(($$(nproc --all) - 1))) > $@/proc/cpuinfo

# Windows, under wine. NumPy needs it to pose as Windows 10, with Python's own C runtime.

WINDOWS_TESTS ?= tests/conformance tests/graph tests/schemas tests/arrays/test_functions.py tests/cli/test_commands.py \
    tests/kernels/test_instruction_sets.py tests/kernels/test_methods.py tests/project/test_promises.py \
    $(addprefix tests/runtime/test_,bound_memory.py registration.py sessions.py) --ignore tests/graph/test_tools.py \
    $(addprefix tests/runtime/test_c_host.py::test_a_,chain_of_ops_and_an_error failure_at_each_allocation_in_turn)
# The tests' bytecode would hold Windows' paths, and be read on Linux too.
WINE := WINEPREFIX=$(abspath build/windows/wine) WINEDEBUG=-all PYTHONDONTWRITEBYTECODE=1 \
    WINEDLLOVERRIDES='ucrtbase=n,b;winedbg.exe=d;mscoree,mshtml=' wine
WINDOWS_PYTHON := $(WINE) $(abspath build/windows/python/python.exe)

# Python under wine needs a pipe for its output.
test-windows: SHELL := bash -o pipefail
test-windows: build/windows/dist build/windows/python/host.exe
	$(WINDOWS_PYTHON) -m pip install --quiet --no-index --no-deps --force-reinstall $</*.whl </dev/null 2>&1 | cat
	ONNX_OPS_TEST_HOST=$(abspath build/windows/python/host.exe) \
	    $(WINDOWS_PYTHON) -m pytest -m "not frameworks" $(WINDOWS_TESTS) </dev/null 2>&1 | cat

build/windows/wine: | build/windows/dist
	$(call need,windows,wine)
	$(BIN)/pip install --quiet --target build/windows/python/Lib/site-packages --upgrade --only-binary :all: \
	    --python-version 3.11 --platform $(TAG_windows) build/windows/dist/*.whl pip pytest colorama onnxruntime-extensions
	$(WINE) winecfg -v win10

# Beside Python, whose folder has the C++ runtime that ONNX Runtime needs.
build/windows/python/host.exe: tests/runtime/c_host/host.c | build/windows/wine $(ONNXRUNTIME_ROOT)
	cp $(@D)/Lib/site-packages/onnxruntime/capi/onnxruntime.dll $(@D)
	x86_64-w64-mingw32-gcc -municode -D__USE_MINGW_ANSI_STDIO=1 $< $(@D)/onnxruntime.dll -o $@ \
	    $(addprefix -I,$(shell find $(ONNXRUNTIME_ROOT)/include/ -type d))
