# Shortcuts over CMake. Each target first installs what it needs into .tools/.
#
#   make [TARGETS=...]   the libraries, the command, the examples and the tests
#   make install         the libraries, headers and command, into PREFIX (/usr/local) under DESTDIR
#   make demo            build and run the demo, train a small network on digits, and run an ONNX model
#   make fashion         train a CNN on Fashion-MNIST, or resume; ARGS="EPOCHS ROWS" shortens it
#   make chat            download a small language model (MODEL=NAME picks another), and chat with it
#   make finetune        fine-tune that model on TEXT=FILE with LoRA, or resume; into build/finetuned
#   make python          the Python package, to use with PYTHONPATH=build/python
#   make wheel           a manylinux wheel of it, in dist/
#   make wasm            the library as WebAssembly, in js/dist/tenweft.wasm
#   make js              the npm package, in js/
#   make web             build the page and serve it on localhost
#   make check           the tests that an ordinary change needs, in a few minutes
#   make test            the C tests, plain and under sanitizers, then the Python and browser tests
#   make test-aarch64    the C tests, cross-built for 64-bit Arm, under qemu-user
#   make test-windows    the C tests and the command, cross-built with MinGW, under Wine
#   make test-wheel      install that wheel in a clean environment, and use it
#   make test-models     download a language model and ONNX models, and check them against other programs
#   make fuzz            run libFuzzer on each parser in FUZZ, for FUZZ_SECONDS each
#   make lint            formatting, static checks and warnings as errors
#   make format          reformat C, Python and Rust in place
#   make docs            write the generated pages of docs/reference: Python, JavaScript and ONNX ops
#   make version         copy the version from include/tenweft/core.h into the npm package
#
# BUILD=dir picks the build folder, WGPU_DIR=dir your own copy of wgpu-native, and WEBGPU=OFF a
# build for the CPU alone. The Python tests need WebGPU. FASHION_DIR=dir is your own copy of
# Fashion-MNIST's IDX files, in place of Debian's package. WERROR=ON makes warnings errors. RUST=OFF
# leaves out the runtime that is built with Rust, and so matrix units. UNITS=OFF leaves out their
# tests, which need Linux and micromamba.

BUILD ?= build
PREFIX ?= /usr/local
PYTHON ?= python3
TARGETS ?= all
WEBGPU ?= ON
RUST ?= ON
UNITS ?= $(if $(filter OFF,$(WEBGPU) $(RUST))$(filter-out Linux,$(shell uname)),OFF,ON)
WERROR ?= OFF
JOBS ?= $(shell getconf _NPROCESSORS_ONLN)

BIN := $(CURDIR)/.tools/venv/bin
WITH_RUST := $(if $(filter OFF,$(WEBGPU) $(RUST)),,yes)
SETUP_C := $(PYTHON) scripts/setup.py build $(if $(WGPU_DIR)$(filter OFF,$(WEBGPU)),,wgpu)
SETUP := $(SETUP_C) $(if $(WITH_RUST),runtime)
# Set-up builds it once for all build folders, so the shell looks for it afterwards.
RUNTIME := $(if $(WITH_RUST),$$(ls "$(CURDIR)"/.tools/runtime/* 2>/dev/null))
DRIVER := $(if $(filter OFF,$(WEBGPU)),,driver)
CTEST := "$(BIN)/ctest" --output-on-failure --no-tests=error -j $(JOBS) --test-dir
PYTEST := PATH="$(CURDIR)/.tools/rust/bin:$$PATH" CARGO_TARGET_DIR="$(CURDIR)/.tools/cargo" \
	TENWEFT_BIN="$(abspath $(BUILD))/tenweft" PYTHONPATH="$(abspath $(BUILD))/python" \
	TENWEFT_CACHE_DIR="$(abspath $(BUILD))/runs/python" "$(BIN)/python" -m pytest -n $(JOBS) --maxprocesses 4 \
	--dist worksteal tests/python
WITH_PYTHON := -DTENWEFT_BUILD_PYTHON=ON -DPython_EXECUTABLE="$(BIN)/python"
# Without it, lavapipes that start together race to make a folder of their own, and the loser crashes.
export XDG_RUNTIME_DIR := $(or $(XDG_RUNTIME_DIR),$(CURDIR)/.tools)

# $(call cmake,folder,targets,options)
define cmake
@"$(BIN)/cmake" -S . -B $(1) -G Ninja --log-level=WARNING -DCMAKE_MAKE_PROGRAM="$(BIN)/ninja" \
	-DTENWEFT_WEBGPU=$(WEBGPU) -DTENWEFT_WGPU_DIR="$(WGPU_DIR)" -DTENWEFT_WERROR=$(WERROR) \
	-DTENWEFT_RUST=OFF -DTENWEFT_RUNTIME_LIBRARY="$(RUNTIME)" $(3) $(CMAKE_FLAGS)
@"$(BIN)/cmake" --build $(1) -j $(JOBS) --target $(2)
endef

.PHONY: all chat demo fashion finetune python test test-c test-units test-sanitize test-cpu-only test-python
.PHONY: wasm js web test-js test-aarch64 test-models fuzz lint format clean
.PHONY: check install docs version wheel test-wheel test-windows
.NOTPARALLEL:

all:
	@$(SETUP)
	$(call cmake,$(BUILD),$(TARGETS))

install:
	@$(SETUP)
	$(call cmake,$(BUILD),tenweft_shared tenweft_static tenweft_cli)
	DESTDIR="$(DESTDIR)" "$(BIN)/cmake" --install $(BUILD) --prefix "$(PREFIX)"

demo:
	@$(SETUP_C) no-stale-runtime
	$(call cmake,$(BUILD),example_demo example_train_digits example_run_onnx tenweft_cli)
	$(BUILD)/examples/demo examples/data/digits.npy
	$(BUILD)/examples/train_digits examples/data/digits.npy
	$(BUILD)/examples/run_onnx examples/data/digits.onnx examples/data/digits.npy

fashion: $(BUILD)/fashion.safetensors
	@$(SETUP)
	$(call cmake,$(BUILD),example_fashion)
	$(BUILD)/examples/fashion $< $(BUILD)/fashion-checkpoint.safetensors $(ARGS)

$(BUILD)/fashion.safetensors:
	@$(PYTHON) scripts/setup.py test
	"$(BIN)/python" scripts/fashion_data.py $@ $(if $(FASHION_DIR),--source "$(FASHION_DIR)")

MODEL := HuggingFaceTB/SmolLM2-135M-Instruct
chat:
	@$(SETUP) hub
	$(call cmake,$(BUILD),tenweft_cli)
	@folder=$$("$(BIN)/python" scripts/download_model.py "$(MODEL)") && \
		exec $(BUILD)/tenweft chat "$$folder" $(ARGS)

OUTPUT := $(BUILD)/finetuned
finetune: python
	$(if $(TEXT),,$(error Name a text file: make finetune TEXT=book.txt))
	@$(PYTHON) scripts/setup.py hub
	@PYTHONPATH="$(BUILD)/python" exec "$(BIN)/python" examples/finetune_lora.py \
		"$(TEXT)" "$(OUTPUT)" --model "$(MODEL)" $(ARGS)

python:
	@$(SETUP) headers test
	$(call cmake,$(BUILD),tenweft_python,$(WITH_PYTHON))

wheel:
	@$(PYTHON) scripts/setup.py build wgpu headers manylinux
	"$(BIN)/python" scripts/build_wheel.py $(BUILD)-wheel dist

wasm:
	@$(PYTHON) scripts/setup.py build wasm node
	$(call cmake,$(BUILD)-wasm,tenweft_wasm tenweft_js,--toolchain cmake/wasm32.cmake)
	@mkdir -p js/dist
	cp $(BUILD)-wasm/tenweft.wasm js/dist/

js: wasm
	cp LICENSE js/
	find js/dist -name '*.d.ts' -delete
	cd js && npm run build

web: js
	cd js && npm run serve

# Most of the time on software Vulkan goes to compiling shaders, and a quarter of that to LLVM's optimiser.
check test-c test-units test-sanitize test-python test-js: export GALLIVM_PERF := nopt

test: test-c test-units test-sanitize test-cpu-only test-python test-js

# One instruction set, and on the GPU the suites that compile few shaders.
CHECK_C := \.host|cpu\.baseline|(faults|interrupts|saving)\.cpu|_(fusion|grad_paths|halves|indexing|nn|optimizers|programs|recovery|totals|views)\.gpu$$
CHECK_SKIPS := demo doc_examples install* language_model limits long_chain training_examples
check:
	@$(SETUP) driver headers test c++
	$(call cmake,$(BUILD),all,$(WITH_PYTHON))
	$(CTEST) $(BUILD) -R '$(CHECK_C)'
	TENWEFT_DEVICE=cpu $(PYTEST) $(CHECK_SKIPS:%=--ignore-glob '*/test_%.py')

test-c:
	@$(SETUP) $(DRIVER) c++
	$(call cmake,$(BUILD),all)
	$(CTEST) $(BUILD)

# On software with matrix units.
LAVAPIPE := $(CURDIR)/.tools/lavapipe/share/vulkan/icd.d/lvp_icd.$(shell uname -m).json
test-units: export VK_DRIVER_FILES := $(LAVAPIPE)
test-units:
ifeq ($(UNITS),ON)
	@$(SETUP) driver lavapipe
	$(call cmake,$(BUILD),all)
	$(CTEST) $(BUILD) -C units -R '\.units$$'
endif

# Sanitizers make GCC warn of faults that are not there.
test-sanitize test-cpu-only: override WERROR := OFF
test-sanitize: SANITIZERS := address,undefined
test-sanitize:
	@$(SETUP) $(DRIVER) c++
	$(call cmake,$(BUILD)-sanitize,all,-DCMAKE_BUILD_TYPE=Debug -DTENWEFT_SANITIZE=$(SANITIZERS))
	UBSAN_OPTIONS=print_stacktrace=1 $(CTEST) $(BUILD)-sanitize

test-cpu-only:
	@$(PYTHON) scripts/setup.py build c++
	$(call cmake,$(BUILD)-cpu-only,all,-DTENWEFT_WEBGPU=OFF -DTENWEFT_SANITIZE=thread)
	$(CTEST) $(BUILD)-cpu-only -R 'cpu_|devices|futures|indexing|matmul|quantized|reduce|threads'
	$(BUILD)-cpu-only/examples/demo examples/data/digits.npy

test-aarch64:
	@$(PYTHON) scripts/setup.py build aarch64
	$(call cmake,$(BUILD)-aarch64,all,-DTENWEFT_WEBGPU=OFF --toolchain cmake/aarch64-linux.cmake)
	$(CTEST) $(BUILD)-aarch64

WINDOWS := $(abspath $(BUILD))-windows
UNDER_WINE := xvfb-run -a tests/platforms/under_wine.sh "$(WINDOWS)/wine"
test-windows: override WGPU_DIR := $(CURDIR)/.tools/wgpu-windows
test-windows: RUNTIME :=
test-windows:
	@$(PYTHON) scripts/setup.py build test driver windows
	$(call cmake,$(BUILD)-windows,all,--toolchain cmake/mingw64.cmake)
	$(UNDER_WINE) $(CTEST) $(BUILD)-windows -R '\.(cpu|host)'
	TENWEFT_BIN="$(WINDOWS)/tenweft.exe" PYTHONPATH=tests/python \
		$(UNDER_WINE) "$(BIN)/python" -m pytest tests/platforms/test_windows.py

test-wheel: wheel
	@$(PYTHON) scripts/setup.py driver test
	PYTHONPATH=tests/python "$(BIN)/python" -m pytest tests/platforms/test_wheel.py

# These do the same whatever TENWEFT_DEVICE says, so they run once. So do the sweeps of ONNX's
# attributes and of the tasks' settings, which would spend their time compiling shaders.
RUN_ONCE := chat_* check_includes doc_links families generated_docs install* limits llm_loading llm_sampling \
	finetune_lora transcriber classifier embedder onnx_layers public_api serve_* tasks_c tokenizer*
# Without a real GPU they take that lavapipe, which also compiles a third faster than Debian's.
UNLESS_HARDWARE := $(if $(filter ON,$(UNITS)),$(BUILD)/tenweft devices | grep -Eq 'discrete|integrated' \
	|| export VK_DRIVER_FILES="$(LAVAPIPE)";)
test-python:
	@$(SETUP) driver headers test c++ pkg-config $(if $(filter ON,$(UNITS)),lavapipe)
	$(call cmake,$(BUILD),all,$(WITH_PYTHON))
	$(UNLESS_HARDWARE) TENWEFT_DEVICE="$${TENWEFT_DEVICE:-gpu}" $(PYTEST) $(RUN_ONCE:%=--ignore-glob '*/test_%.py')
	TENWEFT_DEVICE=cpu $(PYTEST)

test-js: js
	@$(PYTHON) scripts/setup.py chromium firefox $(if $(filter ON,$(UNITS)),lavapipe,driver)
	cd js && npm test

test-models: MODELS_BIN := $(CURDIR)/.tools/models/bin
test-models:
	@$(SETUP) $(DRIVER) headers models
	$(call cmake,$(BUILD),tenweft_cli tenweft_python llm_probe,$(WITH_PYTHON))
	PATH="$(MODELS_BIN):$$PATH" TENWEFT_BIN="$(abspath $(BUILD))/tenweft" \
		PYTHONPATH="tests/python:$(abspath $(BUILD))/python" \
		TENWEFT_CACHE_DIR="$(abspath $(BUILD))/runs/models" HF_HUB_DISABLE_PROGRESS_BARS=1 \
		"$(MODELS_BIN)/python" -m pytest -vv -s tests/models $(ARGS)

FUZZ ?= npy safetensors gguf json expression tuning chat model model_files tokenizer onnx
FUZZ_SECONDS ?= 600
fuzz: WEBGPU := OFF
fuzz: SANITIZERS := address,undefined,fuzzer-no-link
fuzz:
	@$(PYTHON) scripts/setup.py build fuzzer
	$(call cmake,$(BUILD)-fuzz,$(FUZZ:%=fuzz_%),-DCMAKE_C_COMPILER=clang-19 -DCMAKE_BUILD_TYPE=Debug \
		-DTENWEFT_SANITIZE=$(SANITIZERS))
	cd $(BUILD)-fuzz/fuzz && for name in $(FUZZ); do mkdir -p corpus/$$name && \
		TENWEFT_CPU_ISA=baseline ./fuzz_$$name corpus/$$name seeds/$$name -dict=seeds/$$name.dict \
		-max_len=4096 -max_total_time=$(FUZZ_SECONDS) -timeout=5 -malloc_limit_mb=64 || exit; done

# With WERROR=ON the ordinary build is already the one that lint needs.
LINT_BUILD := $(BUILD)$(if $(filter ON,$(WERROR)),,-lint)
lint: override WERROR := ON
lint: js
	@$(SETUP) c++ headers test lint clippy windows-headers
	$(call cmake,$(LINT_BUILD),all,$(WITH_PYTHON))
	"$(BIN)/python" scripts/lint.py $(LINT_BUILD) --wasm $(BUILD)-wasm
	cd js && npm run lint

format:
	@$(PYTHON) scripts/setup.py lint clippy
	"$(BIN)/python" scripts/lint.py --format

docs: python
	@$(PYTHON) scripts/setup.py wasm node
	$(call cmake,$(BUILD),onnx_ops)
	$(call cmake,$(BUILD)-wasm,tenweft_js,--toolchain cmake/wasm32.cmake)
	$(BUILD)/onnx/onnx_ops > docs/reference/onnx-ops.md
	PYTHONPATH="$(BUILD)/python" "$(BIN)/python" scripts/python_reference.py > docs/reference/python.md
	node js/reference.mjs > docs/reference/javascript.md

version:
	@$(PYTHON) scripts/setup.py node
	cd js && npm version --no-git-tag-version --allow-same-version \
		"$$(sed -n 's/^#define TNW_VERSION "\(.*\)"/\1/p' ../include/tenweft/core.h)"

clean:
	rm -rf $(BUILD) $(BUILD)-sanitize $(BUILD)-cpu-only $(BUILD)-aarch64 $(BUILD)-lint
	rm -rf $(BUILD)-wheel $(BUILD)-windows dist
	rm -rf $(BUILD)-fuzz $(BUILD)-wasm js/build js/dist js/src/generated js/LICENSE
