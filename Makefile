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
CONDA_CREATE := micromamba create --yes --quiet --channel conda-forge --prefix
WHEEL := $(CURDIR)/build/wheel
WHEEL_ARCHS ?= 75,80,90

.PHONY: demo test test-small-gpus docs wheel lint format bazel-test sanitize fuzz clean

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

# A wheel in dist/ for every x86-64 Linux that TensorFlow's own wheels run on.
# It links to a libstdc++ as old as theirs, and takes from the static library only the few functions
# that this one lacks. All of libstdc++ cannot be static, since we share streams with TensorFlow.
wheel: .venv/ready $(WHEEL)/ready
	rm -rf $(WHEEL)/unchecked $(WHEEL)/checked
	PATH="$(WHEEL)/compilers/bin:$(BIN):$$PATH" CXX=g++ CUDACXX=nvcc TF_CSR_OPS_CUDA_ARCHS=$(WHEEL_ARCHS) \
		pip wheel --quiet --no-deps --no-build-isolation -Cbuild-dir=$(WHEEL)/objects --wheel-dir $(WHEEL)/unchecked . \
		-Ccmake.define.CMAKE_CXX_STANDARD_LIBRARIES="$(WHEEL)/old-libstdcxx/lib/libstdc++.so -l:libstdc++.a"
	PATH="$(BIN):$$PATH" auditwheel repair --plat manylinux_2_27_x86_64 --only-plat \
		--exclude 'libtensorflow_*' --wheel-dir $(WHEEL)/checked $(WHEEL)/unchecked/*.whl
	$(BIN)/python tools/try_installs.py wheel-uv --wheel $(WHEEL)/checked/*.whl --cuda-archs $(WHEEL_ARCHS)
	mkdir -p dist
	cp $(WHEEL)/checked/*.whl dist

# Compiles the kernels with another nvcc, from conda-forge, as in `make nvcc-12.0`.
nvcc-%: .venv/ready
	$(CONDA_CREATE) $(CURDIR)/build/$@/toolkit cuda-version=$* cuda-nvcc-impl cuda-cudart-static cuda-cudart-dev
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
	rm -rf .venv .bazel-env build dist bazel-* docs/generated

.venv/ready: pyproject.toml
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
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
	$(CONDA_CREATE) $(CURDIR)/.bazel-env bazel=$(file < .bazelversion)

# nvcc 12.8 runs on the same drivers as TensorFlow, and every driver for Blackwell can read its PTX.
# Without its specs file, g++ does not write the path of this folder into the libraries.
$(WHEEL)/ready:
	$(CONDA_CREATE) $(WHEEL)/compilers gxx=12 sysroot_linux-64=2.28 \
		cuda-version=12.8 cuda-nvcc-impl cuda-cudart-static cuda-cudart-dev
	rm -f $(WHEEL)/compilers/lib/gcc/*/*/specs
	$(CONDA_CREATE) $(WHEEL)/old-libstdcxx --no-deps libstdcxx-ng=7
	touch $@
