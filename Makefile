# Shortcuts over CMake. Each target first installs what it needs into .tools/.
#
#   make [TARGETS=...]   the libraries, the command, the examples and the tests
#   make demo            build and run the demo
#   make python          the Python package, to use with PYTHONPATH=build/python
#   make test            the C tests, plain and under sanitizers, then the Python tests
#   make lint            formatting, static checks and warnings as errors
#   make format          reformat C and Python in place
#
# BUILD=dir picks the build folder, and WGPU_DIR=dir your own copy of wgpu-native.

BUILD ?= build
PYTHON ?= python3
TARGETS ?= all
JOBS ?= $(shell getconf _NPROCESSORS_ONLN)

BIN := $(CURDIR)/.tools/venv/bin
SETUP := $(PYTHON) scripts/setup.py build $(if $(WGPU_DIR),,wgpu)
CTEST := "$(BIN)/ctest" --output-on-failure --no-tests=error -j $(JOBS) --test-dir
WITH_PYTHON := -DTENWEFT_BUILD_PYTHON=ON -DPython_EXECUTABLE="$(BIN)/python"

# $(call cmake,folder,targets,options)
define cmake
@"$(BIN)/cmake" -S . -B $(1) -G Ninja --log-level=WARNING -DCMAKE_MAKE_PROGRAM="$(BIN)/ninja" \
	-DTENWEFT_WGPU_DIR="$(WGPU_DIR)" $(3) $(CMAKE_FLAGS)
@"$(BIN)/cmake" --build $(1) -j $(JOBS) --target $(2)
endef

.PHONY: all demo python test test-c test-sanitize test-python lint format clean
.NOTPARALLEL:

all:
	@$(SETUP)
	$(call cmake,$(BUILD),$(TARGETS))

demo:
	@$(SETUP) driver
	$(call cmake,$(BUILD),example_demo tenweft_cli)
	$(BUILD)/examples/demo examples/data/digits.npy

python:
	@$(SETUP) headers test
	$(call cmake,$(BUILD),tenweft_python,$(WITH_PYTHON))

test: test-c test-sanitize test-python

test-c:
	@$(SETUP) driver c++
	$(call cmake,$(BUILD),all)
	$(CTEST) $(BUILD)

test-sanitize: SANITIZERS := address,undefined
test-sanitize:
	@$(SETUP) driver c++
	$(call cmake,$(BUILD)-sanitize,all,-DCMAKE_BUILD_TYPE=Debug -DTENWEFT_SANITIZE=$(SANITIZERS))
	UBSAN_OPTIONS=print_stacktrace=1 $(CTEST) $(BUILD)-sanitize

test-python:
	@$(SETUP) driver headers test
	$(call cmake,$(BUILD),all,$(WITH_PYTHON))
	TENWEFT_BIN="$(abspath $(BUILD))/tenweft" PYTHONPATH="$(abspath $(BUILD))/python" \
		"$(BIN)/python" -m pytest tests/python

lint:
	@$(SETUP) c++ headers test lint
	$(call cmake,$(BUILD)-lint,all,-DTENWEFT_WERROR=ON $(WITH_PYTHON))
	"$(BIN)/python" scripts/lint.py $(BUILD)-lint

format:
	@$(PYTHON) scripts/setup.py lint
	"$(BIN)/python" scripts/lint.py --format

clean:
	rm -rf $(BUILD) $(BUILD)-sanitize $(BUILD)-lint
