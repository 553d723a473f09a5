# Each target sets up what it needs, in .venv, build and .bazel-env.
PYTHON ?= python3
BIN := $(CURDIR)/.venv/bin
CC_FILES := $(shell find tf_csr_ops tests -name '*.cc' -o -name '*.h' -o -name '*.cu' -o -name '*.cuh')
BUILD_FILES := CMakeLists.txt build_config.bzl pyproject.toml $(wildcard tools/*.py)
# --batch leaves no server behind, for which `micromamba run` would wait.
BAZEL := PYTHON_BIN_PATH=$(BIN)/python micromamba run --prefix $(CURDIR)/.bazel-env bazel --batch
BAZEL_TESTS ?= //...
INSTALLED := build/installed-$(TF_CSR_OPS_CUDA_ARCHS)
SANITIZERS ?= address,undefined
SANITIZED := build/$(SANITIZERS)
CMAKE := PATH="$(BIN):$$PATH" cmake --log-level=WARNING -G Ninja -DPython_EXECUTABLE=$(BIN)/python
CONFIGURE := TF_CSR_OPS_CUDA_ARCHS=none $(CMAKE)
PYTEST := $(BIN)/python -m pytest --numprocesses auto --maxprocesses 4 --dist worksteal
FUZZ_SECONDS ?= 600

.PHONY: demo test test-small-gpus docs lint format bazel-test sanitize fuzz clean

demo: $(INSTALLED)
	TF_CPP_MIN_LOG_LEVEL=3 $(BIN)/python -m tf_csr_ops bench --tables product --against stock --seconds 0.5

test: $(INSTALLED)
	$(PYTEST)

# The GPU tests, as if a block had only the shared memory of a T4, of an RTX 30 or 40, and of an A100.
test-small-gpus: $(INSTALLED)
	for kb in 64 99 163; do TF_CSR_OPS_TEST_SHARED_KB=$$kb $(PYTEST) -k gpu || exit; done

# The manual and the API reference, which is made from the docstrings. Open build/docs/index.html.
docs: $(INSTALLED)
	rm -rf docs/generated build/docs
	TF_CPP_MIN_LOG_LEVEL=3 $(BIN)/python -m sphinx --quiet --fail-on-warning docs build/docs

# Compiles the kernels with another nvcc, from conda-forge, as in `make nvcc-12.0`.
nvcc-%: .venv/ready
	micromamba create --yes --quiet --prefix $(CURDIR)/build/$@/toolkit --channel conda-forge \
		cuda-version=$* cuda-nvcc-impl cuda-cudart-static cuda-cudart-dev
	CUDACXX=$(CURDIR)/build/$@/toolkit/bin/nvcc $(CMAKE) -B build/$@
	$(BIN)/ninja -C build/$@ --quiet _native

lint: .venv/ready
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/clang-format --dry-run --Werror $(CC_FILES)

format: .venv/ready
	$(BIN)/ruff check --fix .
	$(BIN)/ruff format .
	$(BIN)/clang-format -i $(CC_FILES)

# The editable install of `make test` would be imported in the place of Bazel's libraries.
bazel-test: .venv/ready .bazel-env/bin/bazel
	$(BIN)/pip uninstall --quiet --quiet --yes tf-csr-ops
	rm -f build/installed-*
	$(BAZEL) build //...
	$(BAZEL) test $(BAZEL_TESTS)

# The core's tests on the CPU, with its invariants asserted. SANITIZERS=thread looks for races. It
# cannot see how the oracle's OpenBLAS synchronises, so that gets one thread.
sanitize: .venv/ready
	$(CONFIGURE) -B $(SANITIZED) -DSANITIZERS=$(SANITIZERS)
	$(BIN)/ninja -C $(SANITIZED) --quiet device_test machines_test preallocated_test fuzz_seeded _native
	$(SANITIZED)/tests/core/device_test
	$(SANITIZED)/tests/core/machines_test
	$(SANITIZED)/tests/core/preallocated_test
	$(SANITIZED)/tests/core/fuzz_seeded
	LD_PRELOAD="$$(ldd $(SANITIZED)/_native*.so | grep -oE '/\S*lib([at]san|stdc)\S*' | xargs)" ASAN_OPTIONS=detect_leaks=0 \
		OPENBLAS_NUM_THREADS=1 $(BIN)/python tests/core/run_with_module.py $(SANITIZED) tests/core --capture=sys -k "not gpu"

# libFuzzer comes with Clang's runtime libraries.
fuzz: .venv/ready
	$(CONFIGURE) -B build/fuzz -DSANITIZERS=address,undefined \
		-DLIBFUZZER=$$(clang -print-file-name=libclang_rt.fuzzer-$$(uname -m).a)
	$(BIN)/ninja -C build/fuzz --quiet fuzz
	mkdir -p build/fuzz/corpus
	build/fuzz/tests/core/fuzz build/fuzz/corpus -artifact_prefix=build/fuzz/ -max_total_time=$(FUZZ_SECONDS)

clean:
	rm -rf .venv .bazel-env build bazel-* docs/generated

.venv/ready: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet 'pip>=25.1'
	$(BIN)/pip install --quiet --group dev
	touch $@

# The build folder is kept, so that only what has changed is compiled again.
$(INSTALLED): .venv/ready $(CC_FILES) $(BUILD_FILES)
	@echo "Compiling; the first time takes a few minutes."
	PATH="$(BIN):$$PATH" $(BIN)/pip install --quiet --no-build-isolation --editable . -Cbuild-dir=build
	rm -f build/installed-*
	touch $@

.bazel-env/bin/bazel:
	micromamba create --yes --quiet --prefix $(CURDIR)/.bazel-env --channel conda-forge \
		bazel=$(file < .bazelversion)
