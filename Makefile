# Creates the pinned environments, and runs CMake, the tests and the linters in them.
ENV      ?= $(CURDIR)/.env/cpu
CUDA_ENV ?= $(CURDIR)/.env/cuda
BUILD    ?= build
ZOO      ?= $(BUILD)/zoo
JOBS     ?= $(shell nproc)
# Traces of real cards, which are not in the repository.
export MEMCAST_REAL_TRACES ?= $(realpath ../shared/real-gpu)
export MEMCAST_BUILD = $(abspath $(BUILD))

CONDA  := $(firstword $(MAMBA_EXE) $(shell command -v micromamba || command -v mamba || command -v conda) $(CONDA_EXE))
IN_ENV := PATH="$(ENV)/bin:$$PATH" PYTHONDONTWRITEBYTECODE=1
PRODUCTION   := $(BUILD)/packages/production/site-packages
CUDA_BUILD   := $(BUILD)/cuda
WITH_CUDA    := PYTHONDONTWRITEBYTECODE=1 PYTHONPATH=models
# Tests run side by side, so an idle thread of OpenMP must not spin.
PYTEST       := OMP_WAIT_POLICY=passive KMP_BLOCKTIME=0 MEMCAST_ZOO="$(abspath $(ZOO))" $(IN_ENV) pytest -q -p no:cacheprovider -n $(JOBS) --dist worksteal
SOURCES = $(shell find $(filter-out build/ $(BUILD)/,$(wildcard */)) -name '*.cpp' -o -name '*.h')

define NO_CONDA
make needs micromamba, mamba or conda to install LibTorch and a compiler, and found none.
  Get micromamba:  https://mamba.readthedocs.io/en/latest/installation/micromamba-installation.html
  Or build with CMake against your own LibTorch: see docs/contributing/building.md
endef

# $(call configure,PREFIX,FOLDER) sets up a build with that environment's compiler and libraries.
configure = $(IN_ENV) cmake --fresh -S . -B $(2) -G Ninja -DCMAKE_PREFIX_PATH="$(1)" -DCMAKE_IGNORE_PREFIX_PATH="$(filter-out $(1),$(ENV))" \
  -DCMAKE_CXX_COMPILER="$(1)/bin/x86_64-conda-linux-gnu-g++" -DMEMCAST_WARNINGS_AS_ERRORS=ON

# $(call create,PREFIX,FILE) makes the environment unless it was made from the same file.
define create
@cmp -s $(2) "$(1)/made-from.yml" || { \
  $(if $(CONDA),,printf '%s\n' "$$NO_CONDA" >&2; exit 2;) \
  echo "Creating the environment of $(2)"; \
  [ ! -d "$(1)/conda-meta" ] || rm -rf "$(1)"; \
  CONDA_OVERRIDE_CUDA=12.9 CONDA_ALWAYS_YES=true MAMBA_ALWAYS_YES=true \
    "$(CONDA)" env create --quiet --prefix "$(1)" --file $(2) </dev/null && cp $(2) "$(1)/made-from.yml"; }
endef
export NO_CONDA

.PHONY: demo build test cuda test-cuda lint format env cuda-env zoo gate fuzz bench operators survey survey-models record record-setups record-survey
.PHONY: cudnn real-workspaces margins bench-workspaces test-pythons test-busy accuracy validate-card require-card
.PHONY: bench-snapshot bench-modules script-packages demo-script bench-scripts release-env release-build wheel test-wheel check-release record-release record-libraries
.PHONY: plan-accuracy bench-plan vllm-build test-vllm serving-accuracy bench-serving record-vllm
.NOTPARALLEL:

demo: build
	$(IN_ENV) python models/zoo.py $(ZOO) demo.pt
	$(BUILD)/bin/memcast estimate $(ZOO)/demo.pt --input-shape 8x128

demo-script: build cuda-env
	PATH="$(CUDA_ENV)/bin:$$PATH" $(BUILD)/bin/memcast estimate -- python examples/train.py --batch-size 256

env:
	$(call create,$(ENV),environment.yml)

# With it, the workspaces of model files are cuDNN's own, and not a margin.
cudnn: env
	.ci/install-cudnn "$(ENV)/bin/python"

cuda-env: env
	$(call create,$(CUDA_ENV),environment-cuda.yml)

$(BUILD)/build.ninja: environment.yml | env
	$(call configure,$(ENV),$(BUILD)) -DMEMCAST_ZOO="$(abspath $(ZOO))"

build: env $(BUILD)/build.ninja
	$(IN_ENV) cmake --build $(BUILD) --parallel $(JOBS) --target memcast

test: demo
	$(IN_ENV) cmake --build $(BUILD) --parallel $(JOBS)
	$(IN_ENV) ctest --test-dir $(BUILD) --parallel $(JOBS) --output-on-failure --no-tests=error
	$(PYTEST) tests/programs tests/python

# It takes all that does not see CUDA from the other build.
$(CUDA_BUILD)/build.ninja: environment-cuda.yml | cuda-env build
	$(call configure,$(CUDA_ENV),$(CUDA_BUILD)) -DMEMCAST_BUILD_TESTS=OFF -DMEMCAST_OBJECTS_FROM="$(abspath $(BUILD))"

cuda: build cuda-env $(CUDA_BUILD)/build.ninja
	$(IN_ENV) cmake --build $(CUDA_BUILD) --parallel $(JOBS) --target memcast-measure
	ln -sf ../cuda/bin/memcast-measure $(BUILD)/bin/

# The watch of instructions, on each Python that a script may have.
PYTHONS ?= 3.11 3.12 3.14 3.15
test-pythons: env
	for version in $(PYTHONS); do [ -d .env/python$$version ] || \
	  "$(CONDA)" create --quiet --yes --prefix "$(CURDIR)/.env/python$$version" --channel conda-forge python=$$version || exit; done
	OTHER_PYTHONS="$(PYTHONS:%=.env/python%/bin/python)" $(PYTEST) tests/programs/script

# Ten long jobs must give the same bytes on an idle machine and on a starved one.
test-busy: build script-packages
	CUDA_PYTHON="$(CUDA_ENV)/bin/python" $(PYTEST) --numprocesses 0 tests/cuda/script/busy_machine.py

script-packages: cuda-env
	"$(CUDA_ENV)/bin/python" -m pip install --quiet --no-deps -r tests/scripts/requirements.txt

# On a real card where there is one, and otherwise on the null GPU.
test-cuda: cuda script-packages $(PRODUCTION) $(if $(wildcard tests/on_card/results/*.json),$(BUILD)/packages/on_card)
	$(IN_ENV) cmake --build $(BUILD) --parallel $(JOBS) --target phantom-python
	$(WITH_CUDA) CUDA_PYTHON="$(CUDA_ENV)/bin/python" $(PYTEST) tests/cuda $(OPTIONS)

# What only the jobs of one folder of tests/ import.
$(BUILD)/packages/%: tests/%/requirements.txt | cuda-env
	rm -rf $@
	"$(CUDA_ENV)/bin/python" -m pip install --quiet --no-deps --target $@ -r $<

# dill, which datasets uses, takes a package for the user's own unless its folder has that name.
$(PRODUCTION): tests/production/requirements.txt | cuda-env
	rm -rf $@
	"$(CUDA_ENV)/bin/python" -m pip install --quiet --no-deps --target $@ -r $<

# $(call run_jobs,FOLDER,MODULE) runs a module of that folder, with its packages.
run_jobs = PATH="$(CUDA_ENV)/bin:$$PATH" PYTHONDONTWRITEBYTECODE=1 PYTHONPATH="$(CURDIR)/tests:$(abspath $(BUILD))/packages/$(1)" \
  python -m $(1).$(2) $(BUILD)/bin/memcast

# Every figure that was published from a real card, against memcast and against the docs. It needs no card.
accuracy: build script-packages $(BUILD)/packages/published
	$(call run_jobs,published,check) $(OPTIONS)

# Two published tables of layouts, ranked by `plan`. docs/plan.md has the published order.
LAYOUTS := tests/scripts/ranks/layouts.py --layout {LAYOUT}
plan-accuracy: build cuda-env
	PATH="$(CUDA_ENV)/bin:$$PATH" $(BUILD)/bin/memcast plan --gpu b200 --rank 0 --usable-memory 1TiB --try LAYOUT=1x1x1x1,2x1x1x1,1x2x1x1,1x2x2x1 \
	  -- torchrun --nproc-per-node 8 $(LAYOUTS)
	PATH="$(CUDA_ENV)/bin:$$PATH" $(BUILD)/bin/memcast plan --gpu a100-80gb --try LAYOUT=1x1x1x1,1x1x1x2,1x2x1x1,1x2x1x2 --try MICRO=1,2,4 \
	  -- torchrun --nnodes 8 --nproc-per-node 8 $(LAYOUTS) --model 13b --zero --global-batch 2048 --micro-batch {MICRO}

bench-plan: build script-packages
	PATH="$(CUDA_ENV)/bin:$$PATH" python bench/plan.py $(BUILD)/bin/memcast

# The table is not in the repository.
real-workspaces: build cuda-env
	"$(CUDA_ENV)/bin/python" tests/published/workspaces.py $(BUILD)/bin/memcast $(or $(WORKSPACES),$(error give the table as WORKSPACES=FILE))

RESULTS ?= $(BUILD)/card-$(shell date +%Y%m%d-%H%M%S).json
validate-card: require-card build script-packages $(BUILD)/packages/on_card
	$(call run_jobs,on_card,validate_card) "$(RESULTS)" $(OPTIONS)

# Before 4 GB are downloaded. The second file is that of WSL.
require-card:
	@[ -e /dev/nvidiactl ] || [ -e /dev/dxg ] || { printf '%s\n' \
	  "validate-card: there is no card to validate on: this machine has no driver of NVIDIA's" \
	  "  It needs a GPU of NVIDIA's, and its driver. \`make accuracy\` needs neither." >&2; exit 2; }

# The project's own gate, on the demo model.
gate: build
	rm -f examples/gate/demo.pt
	$(IN_ENV) python models/zoo.py examples/gate demo.pt
	$(BUILD)/bin/memcast gate --config examples/gate/memcast.json

zoo: env
	$(IN_ENV) python models/zoo.py $(ZOO)

# clang-tidy gets a configuration with every target: those that need CUDA's headers, and the tests.
lint: cuda-env
	$(IN_ENV) clang-format --dry-run --Werror $(SOURCES)
	$(IN_ENV) ruff check
	$(IN_ENV) ruff format --check
	$(IN_ENV) mypy
	$(call configure,$(CUDA_ENV),$(BUILD)/lint) --log-level=WARNING
	$(IN_ENV) python .ci/tidy.py $(BUILD)/lint $(JOBS)

format: env $(BUILD)/build.ninja
	$(IN_ENV) cmake --build $(BUILD) --parallel $(JOBS) --target python-options
	$(BUILD)/bin/python-options > $(BUILD)/step_options.py
	mv $(BUILD)/step_options.py python/memcast/_step_options.py
	$(IN_ENV) python cmake/write_enums.py > $(BUILD)/enums.py
	mv $(BUILD)/enums.py python/memcast_shared/enums.py
	$(IN_ENV) clang-format -i $(SOURCES)
	$(IN_ENV) ruff format

FUZZ_ENV     ?= $(CURDIR)/.env/fuzz
FUZZ_TARGETS ?= shapes sizes inputs profiles gate_files formats exported zip_directories source_lines schedulers script_logs snapshots memory_errors
FUZZ_SECONDS ?= 600
fuzz: env
	$(call create,$(FUZZ_ENV),tests/fuzz/environment.yml)
	$(IN_ENV) cmake -S . -B $(BUILD)/fuzz -G Ninja -DCMAKE_PREFIX_PATH="$(ENV)" -DCMAKE_CXX_COMPILER="$(FUZZ_ENV)/bin/clang++" \
	  -DCMAKE_CXX_FLAGS="-gline-tables-only -D_GLIBCXX_ASSERTIONS -fsanitize=fuzzer-no-link,address,undefined -fno-sanitize-recover=all"
	$(IN_ENV) cmake --build $(BUILD)/fuzz --parallel $(JOBS) --target memcast_fuzz
	for target in $(FUZZ_TARGETS); do $(IN_ENV) tests/fuzz/run $(BUILD)/fuzz/bin/memcast_fuzz $$target $(FUZZ_SECONDS) || exit; done

# The differential test alone, as in `make operators OPTIONS="--only sort"`. `make test` runs it too.
operators: build
	$(IN_ENV) cmake --build $(BUILD) --parallel $(JOBS) --target phantom-python
	$(IN_ENV) $(BUILD)/bin/phantom-python tests/operators/check_operators.py $(OPTIONS)

bench: build zoo bench-scripts
	[ -d $(BUILD)/bench/torchinfo ] || $(IN_ENV) python -m pip install --quiet --no-deps --target $(BUILD)/bench torchinfo==1.8.0
	PYTHONPATH=$(BUILD)/bench PATH="$(ENV)/bin:$$PATH" python bench/bench.py $(BUILD)/bin/memcast $(ZOO) $(OPTIONS)

margins: build cuda-env zoo
	$(IN_ENV) python tests/cuda/margins.py $(BUILD)/bin/memcast $(ZOO) "$(CUDA_ENV)/lib/libcudnn.so.9"

bench-workspaces: build script-packages zoo
	PATH="$(CUDA_ENV)/bin:$$PATH" python bench/workspaces.py $(BUILD)/bin/memcast $(ZOO) $(OPTIONS)

bench-snapshot: build cuda-env
	PATH="$(CUDA_ENV)/bin:$$PATH" python bench/snapshot.py $(BUILD)/bin/memcast

bench-modules: build
	PYTHONPATH=python MEMCAST_EXECUTABLE=$(BUILD)/bin/memcast $(IN_ENV) python bench/modules.py

bench-scripts: build script-packages $(PRODUCTION)
	[ -d $(BUILD)/preflight ] || "$(CUDA_ENV)/bin/python" -m pip install --quiet --target $(BUILD)/preflight torch-preflight==0.5.0
	PATH="$(CUDA_ENV)/bin:$$PATH" python bench/scripts.py $(BUILD)/bin/memcast $(BUILD)/preflight $(OPTIONS)

# Too slow for CI: it exports 66 models.
SURVEY := $(BUILD)/survey
survey: build survey-models
	$(IN_ENV) python tests/reference/score.py $(BUILD)/bin/memcast $(SURVEY) \
	  --cases tests/survey/cases.tsv --expected tests/survey/expected.json --allocated 0 --reserved 0

survey-models: env
	[ -d $(SURVEY)/timm ] || $(IN_ENV) python -m pip install --quiet --no-deps --target $(SURVEY) timm==1.0.32
	PYTHONPATH=$(SURVEY) $(IN_ENV) python tests/survey/export.py $(SURVEY)

record-survey: build cuda-env survey-models
	$(WITH_CUDA) "$(CUDA_ENV)/bin/python" tests/reference/record_all.py $(SURVEY) tests/survey/expected.json \
	  --cases tests/survey/cases.tsv

# Records the PyTorch of environment-cuda.yml again.
record: build cuda-env script-packages zoo
	$(WITH_CUDA) "$(CUDA_ENV)/bin/python" tests/releases/record.py $(ZOO) $(PARTS)

# The eager models need torchvision, which only the other environment has.
record-setups: build cuda-env
	mkdir -p $(BUILD)/borrowed
	ln -sf "$(ENV)"/lib/python3.13/site-packages/torchvision "$(ENV)"/lib/python3.13/site-packages/PIL $(BUILD)/borrowed
	$(WITH_CUDA):$(BUILD)/borrowed "$(CUDA_ENV)/bin/python" tests/reference/record_all.py $(ZOO) tests/reference/setups.json \
	  --cases tests/reference/setups.tsv

# One release of PyTorch from PyPI, in an environment of its own. memcast is built against it with the system's compiler.
RELEASE       ?= 2.16
RELEASE_ENV   ?= $(CURDIR)/.env/$(RELEASE)
RELEASE_BUILD ?= $(BUILD)/$(RELEASE)
RELEASE_PYTHON   := $(RELEASE_ENV)/bin/python
RELEASE_PACKAGES := $(RELEASE_ENV)/lib/python3.13/site-packages
PIP_INSTALL      := $(IN_ENV) uv pip install --quiet --native-tls
RELEASE_PYTEST   := CUDA_PYTHON="$(RELEASE_PYTHON)" $(PYTEST)
release-env: env
	[ -x "$(RELEASE_PYTHON)" ] || $(IN_ENV) python -m venv --without-pip "$(RELEASE_ENV)"
	$(PIP_INSTALL) --python "$(RELEASE_PYTHON)" 'torch==$(RELEASE).*' transformers==5.9.0 pip py-rattler -r tests/scripts/requirements.txt
# Scripts under memcast write no bytecode. This does, for the part of the libraries that the tests import.
	"$(RELEASE_PYTHON)" tests/releases/import_libraries.py

# Builds a wheel as the workflow does, without the environment's libraries, and installs it as the manual says.
wheel: release-env
	rm -rf $(BUILD)/wheel
	CMAKE_BUILD_PARALLEL_LEVEL=$(JOBS) PATH="$$PATH:$(ENV)/bin" .ci/build-wheel "$(RELEASE_PYTHON)" $(BUILD)/wheel \
	  --config-settings cmake.define.CMAKE_IGNORE_PREFIX_PATH="$(ENV)"
	"$(RELEASE_PYTHON)" -m pip uninstall --quiet --yes memcast
	"$(RELEASE_PYTHON)" -m pip install --quiet --no-index --find-links $(BUILD)/wheel memcast 'torch==$(RELEASE).*'

test-wheel: wheel
	MEMCAST_BUILD="$(RELEASE_PACKAGES)/memcast" $(RELEASE_PYTEST) tests/releases $(OPTIONS)

# $(call configure_for,ENVIRONMENT,FOLDER) sets up a build against the PyTorch that pip has installed there.
packages_of = $(1)/lib/python3.13/site-packages
configure_for = $(IN_ENV) cmake -S . -B $(2) -G Ninja -DCMAKE_CXX_COMPILER=$(shell command -v $(CXX)) -DCMAKE_IGNORE_PREFIX_PATH="$(ENV)" \
  -DCMAKE_PREFIX_PATH="$(packages_of)/torch" -DPython_EXECUTABLE="$(1)/bin/python" -DPython3_EXECUTABLE="$(1)/bin/python" \
  -DCudaRuntime_HINTS="$(packages_of)/triton/backends/nvidia;$(packages_of)/nvidia/cu13" \
  -DMEMCAST_FETCH_LIBRARIES=ON -DMEMCAST_BUILD_TESTS=OFF -DMEMCAST_WARNINGS_AS_ERRORS=ON

release-build: release-env
	$(call configure_for,$(RELEASE_ENV),$(RELEASE_BUILD))
	$(IN_ENV) cmake --build $(RELEASE_BUILD) --parallel $(JOBS) --target all phantom-python

check-release: release-build zoo
	PYTHONDONTWRITEBYTECODE=1 "$(RELEASE_PYTHON)" tests/operators/without_cuda.py $(RELEASE_BUILD)/bin/phantom-python \
	  tests/operators/check_operators.py $(OPTIONS)
	MEMCAST_BUILD="$(abspath $(RELEASE_BUILD))" $(RELEASE_PYTEST) tests/releases --ignore tests/releases/test_wheel.py

record-release: build release-env zoo
	PYTHONDONTWRITEBYTECODE=1 "$(RELEASE_PYTHON)" tests/releases/record.py $(ZOO) $(PARTS)
	-$(MAKE) check-release OPTIONS=--update
	$(MAKE) check-release

# vLLM pins its PyTorch, so each of its releases has an environment and a build of its own.
VLLM ?= 0.36.0
VLLM_ENV   := $(CURDIR)/.env/vllm-$(VLLM)
VLLM_BUILD := $(BUILD)/vllm-$(VLLM)
# This Python's sqlite3 needs a newer libstdc++ than the system's, which PyTorch would load first.
WITH_VLLM  := LD_PRELOAD="$(ENV)/lib/libstdc++.so.6" PYTHONDONTWRITEBYTECODE=1 PYTHONPATH=tests
vllm-build: env
	[ -x "$(VLLM_ENV)/bin/python" ] || $(IN_ENV) python -m venv --without-pip "$(VLLM_ENV)"
	$(PIP_INSTALL) --python "$(VLLM_ENV)/bin/python" --compile-bytecode vllm==$(VLLM) py-rattler
	$(call configure_for,$(VLLM_ENV),$(VLLM_BUILD))
	$(IN_ENV) cmake --build $(VLLM_BUILD) --parallel $(JOBS) --target memcast

test-vllm: vllm-build
	$(WITH_VLLM) MEMCAST_BUILD="$(abspath $(VLLM_BUILD))" VLLM_PYTHON="$(VLLM_ENV)/bin/python" $(PYTEST) tests/serving $(OPTIONS)

# The logs from real cards that this release is held to.
serving-accuracy: vllm-build
	$(WITH_VLLM) PATH="$(VLLM_ENV)/bin:$$PATH" python -m serving.check $(VLLM_BUILD)/bin/memcast $(OPTIONS)

bench-serving: vllm-build
	$(WITH_VLLM) PATH="$(VLLM_ENV)/bin:$$PATH" python bench/servers.py $(VLLM_BUILD)/bin/memcast

record-vllm: vllm-build
	$(WITH_VLLM) tests/null-gpu/run "$(VLLM_ENV)/bin/python" tests/releases/signatures.py vllm flashinfer cutlass

# Records what the oldest and the newest of the libraries in pyproject.toml have under the names that memcast patches.
record-libraries: env
	for bound in lowest-direct highest; do \
	  $(IN_ENV) python -m venv --clear --without-pip .env/$$bound && \
	  $(PIP_INSTALL) --python .env/$$bound --resolution $$bound --group supported 'torch==$(RELEASE).0' && \
	  .env/$$bound/bin/python -B tests/releases/signatures.py || exit; done
