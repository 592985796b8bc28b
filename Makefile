# Every target sets up what it needs: system packages, a virtual environment and the build.
VENV ?= .venv
PYTHON ?= python3
BIN := $(abspath $(VENV))/bin
BUILD := build/release
CXX_FILES = $(shell git ls-files -co --exclude-standard '*.h' '*.c' '*.cpp' '*.cu')
CUDA ?= OFF
# The sanitizers cannot start under the wide address randomisation of newer kernels.
FIXED_ADDRESSES = $(shell setarch -R true 2> /dev/null && echo setarch -R)
PIP_BUILD := --no-build-isolation -Cbuild-dir=$(BUILD) -Ccmake.define.UNMIX_CUDA=$(CUDA)

.PHONY: demo test build lint format sanitize wheel check-install cuda bench accuracy clean

demo: build
	$(BIN)/unmix demo

test: build
	$(BUILD)/tests/cpp/unmix_tests --gtest_brief=1
	$(BIN)/pytest

build: $(VENV)/ready
	$(BIN)/pip install -q $(PIP_BUILD) -Ccmake.define.UNMIX_TESTS=ON $(DEFINES) -e '.[dask]'

$(VENV)/ready: pyproject.toml scripts/system_packages.sh
	scripts/system_packages.sh build
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install -q 'pip>=25.1'
	$(BIN)/pip install -q --group build --group test --group lint
	touch $@

lint: build
	scripts/system_packages.sh lint
	clang-format --dry-run --Werror $(CXX_FILES)
	$(BIN)/ruff format --check
	$(BIN)/ruff check
	$(BIN)/mypy
	cmake --preset tidy -DPython_EXECUTABLE=$(BIN)/python \
	  -Dnanobind_DIR=$$($(BIN)/python -m nanobind --cmake_dir) > /dev/null
	run-clang-tidy -quiet -p build/tidy '^$(CURDIR)/(src|python|tests|bench|examples)/'

format: $(VENV)/ready
	clang-format -i $(CXX_FILES)
	$(BIN)/ruff format

sanitize: export OPENBLAS_NUM_THREADS = 1
sanitize: $(VENV)/ready
	scripts/system_packages.sh sanitize
	cmake --preset sanitize > /dev/null
	cmake --build --preset sanitize
	$(FIXED_ADDRESSES) build/sanitize/tests/cpp/unmix_tests --gtest_brief=1 --gtest_filter='-Threads.*'
	cmake --preset sanitize-threads > /dev/null
	cmake --build --preset sanitize-threads
	$(FIXED_ADDRESSES) build/sanitize-threads/tests/cpp/unmix_tests --gtest_brief=1

wheel: build
	rm -rf build/wheel dist
	$(BIN)/pip wheel -q $(PIP_BUILD) --no-deps -w build/wheel .
	PATH=$(BIN):$$PATH LD_LIBRARY_PATH=$$(echo $(BIN)/../lib/*/site-packages/scipy_openblas32/lib) \
	  auditwheel repair -w dist build/wheel/*.whl

check-install: wheel
	PYTHON=$(PYTHON) scripts/check_install.sh $(BUILD) dist/*.whl

cuda:
	$(MAKE) build CUDA=ON
	$(BIN)/pytest -rs tests/python/test_detect_cuda.py

# Peers read OPENBLAS_CORETYPE and OPENBLAS_L2_SIZE, which can halve their speed.
bench: $(VENV)/ready
	scripts/system_packages.sh bench
	$(BIN)/pip install -q --group bench
	$(MAKE) build DEFINES=-Ccmake.define.UNMIX_BENCH=ON
	$(BIN)/pytest bench/tests
	env -u OPENBLAS_CORETYPE -u OPENBLAS_L2_SIZE $(BIN)/python bench/run.py --build $(BUILD) $(JOBS)

accuracy: build
	PYTHONPATH=tests/python $(BIN)/python bench/accuracy.py

clean:
	rm -rf build dist $(VENV)
