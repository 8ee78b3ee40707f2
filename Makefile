# Every target sets up what it needs in .venv. `make test PYTHON=python3.12 VENV=.venv312` tries
# another Python.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
PIP := $(BIN)/python -m pip install --quiet --disable-pip-version-check

CYTHON_SOURCES := $(shell find src -name '*.pyx' -o -name '*.pxd' -o -name '*.pxi')
SOURCES := $(CYTHON_SOURCES) $(wildcard src/resalg/_kernels/*.h) setup.py
PROTOC := $(BIN)/python -m grpc_tools.protoc -Iprotos resalg/resources.proto
SCHEMA := src/resalg/_formats/schema.binpb
FUZZ_TARGETS ?= text dicts quantity snapshot table trace sacct slurm manifest selector wire bytes column
FUZZ_SECONDS ?= 300
SANITIZE_TESTS ?= tests
KUBERNETES ?= build/kubernetes/bin
CLUSTERS ?= 1000
# Tracing runs Python code between any two compiled lines. That is slow, and lets another thread
# into the intern tables, which a real build never does.
COVERED_TESTS := not (concurrency or sweep or memory or examples or numpy or long_full or many_roles)

# Only what has changed. The extensions in src go first, since they may be from the other build.
compile = find src -name "*$$($(BIN)/python -c 'import sysconfig; print(sysconfig.get_config_var("EXT_SUFFIX"))')" -delete; \
    RESALG_BUILD=$(1) $(BIN)/python setup.py --quiet build --build-base build/temp-$(1) build_ext --inplace

.PHONY: demo quick test lint bench sanitize fuzz arm coverage scheduler releases losses slurm oldest protos stubs clean

demo: $(VENV)/.built
	@$(BIN)/resalg demo

test: $(VENV)/.built $(VENV)/.group-test
	$(BIN)/python -m pytest -q

# Compiles what has changed without optimising it. The next other target compiles it properly.
quick: $(VENV)/.installed
	$(call compile,quick)
	@rm -f $(VENV)/.built

lint: $(VENV)/.built $(VENV)/.group-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	PATH="$(abspath $(BIN)):$$PATH" cython-lint $(CYTHON_SOURCES)
	$(BIN)/mypy
	$(BIN)/python -m mypy.stubtest resalg --mypy-config-file pyproject.toml --allowlist tools/stubtest_allowlist.txt
	$(PROTOC) -obuild/schema.binpb && cmp build/schema.binpb $(SCHEMA)

# Measures, then rewrites the tables and the chart in docs/performance.md.
bench: $(VENV)/.built $(VENV)/.group-bench
	$(BIN)/python -m pytest -q benchmarks --benchmark-quiet --benchmark-json=build/bench.json
	$(BIN)/python benchmarks/report.py build/bench.json

# Python isn't built with the sanitizer, so its runtime is preloaded, and the C++ one for Arrow.
# Leaks are left to tests/project/test_memory.py, since Python itself never frees everything.
sanitize: $(VENV)/.group-test instrumented-sanitize
	LD_PRELOAD="$$($(CC) -print-file-name=libasan.so) $$($(CC) -print-file-name=libstdc++.so.6)" \
	ASAN_OPTIONS=detect_leaks=0:allocator_may_return_null=1 PYTHONMALLOC=malloc \
	PYTHONPATH=$(CURDIR)/build/sanitize $(BIN)/python -m pytest -q --capture=sys $(SANITIZE_TESTS)

fuzz: export CC := clang
fuzz: $(VENV)/.group-fuzz instrumented-fuzz
	for target in $(FUZZ_TARGETS); do \
	    LD_PRELOAD="$$($(BIN)/python -c 'import atheris; print(atheris.path())')/asan_with_fuzzer.so" \
	    ASAN_OPTIONS=detect_leaks=0 PYTHONMALLOC=malloc PYTHONPATH=build/fuzz \
	    $(BIN)/python tools/fuzz.py $$target -max_total_time=$(FUZZ_SECONDS) -timeout=20 \
	        -artifact_prefix=build/ || exit 1; \
	done

arm: $(VENV)/.built
	tools/arm.sh $(BIN)/python $(ARM_TESTS)

# Cython's plugin looks for the generated C beside its source, so this works on a copy of the tree.
coverage: $(VENV)/.built $(VENV)/.group-test $(VENV)/.group-coverage
	rm -rf build/coverage && mkdir build/coverage
	cp -R README.md LICENSE pyproject.toml setup.py src tests docs examples tools benchmarks protos \
	    build/coverage
	cd build/coverage && export PYTHONPATH=$$PWD/src RESALG_BUILD=coverage HYPOTHESIS_PROFILE=few && \
	    $(abspath $(BIN))/python setup.py --quiet build_ext --inplace --force && \
	    $(abspath $(BIN))/coverage run -m pytest -q -m 'not heavy' -k '$(COVERED_TESTS)' && \
	    $(abspath $(BIN))/python tools/coverage_report.py

# Against the real scheduler, on loopback. KUBERNETES is a folder with etcd, kube-apiserver and
# kube-scheduler; conda-forge's etcd and kubernetes-server have them.
scheduler: $(VENV)/.built
	$(BIN)/python tools/check_scheduler.py $(KUBERNETES) rules $(CLUSTERS)
	$(BIN)/python tools/check_scheduler.py $(KUBERNETES) plans $(CLUSTERS)

# Likewise, with kube-controller-manager too.
RELEASES ?= 200
releases: $(VENV)/.built
	$(BIN)/python tools/check_releases.py $(KUBERNETES) $(RELEASES)

LOSSES ?= 200
losses: $(VENV)/.built
	$(BIN)/python tools/check_losses.py $(KUBERNETES) losses $(LOSSES)
	$(BIN)/python tools/check_losses.py $(KUBERNETES) removals 50
	$(BIN)/python tools/check_losses.py $(KUBERNETES) purchases 50

# Against a real Slurm, on loopback. It needs root, and Debian 12's packages, which it unpacks.
SLURM ?= /tmp/resalg-slurm
SITES ?= 24
slurm: $(VENV)/.built
	test -e $(SLURM)/stepped_clock.so || tools/slurm/unpack.sh $(SLURM)
	$(BIN)/python tools/slurm/check.py $(SLURM) $(SITES)

# The tests on the oldest dependencies that pyproject.toml allows. Those need Python 3.10 or 3.11.
oldest:
	$(MAKE) .venv-oldest/.built VENV=.venv-oldest
	.venv-oldest/bin/python -m pip install --quiet pytest hypothesis addict $$($(PYTHON) -c \
	    'import re; text = open("pyproject.toml").read().split("dependencies = [")[1].split("]")[0]; \
	    print(*(name + "==" + low for name, low in re.findall(r"([\w-]+)>=([\d.]+)", text)))')
	.venv-oldest/bin/python -m pytest -q

protos: $(VENV)/.group-lint
	$(PROTOC) -o$(SCHEMA)

stubs: $(VENV)/.built $(VENV)/.group-lint
	$(BIN)/python tools/sync_stub_docs.py
	$(BIN)/ruff format src
	$(BIN)/ruff check --fix src
	$(BIN)/python tools/promises.py
	$(BIN)/python tools/api_reference.py

clean:
	rm -rf build .venv* src/*.egg-info $(shell find src -name '*.so')

$(VENV)/.created:
	$(PYTHON) -m venv $(VENV)
	$(PIP) 'pip>=25.1'
	@touch $@

.PRECIOUS: $(VENV)/.group-%
$(VENV)/.group-%: pyproject.toml $(VENV)/.created
	$(PIP) --group $*
	@touch $@

# pip would compile every extension afresh each time, so it only registers the package.
$(VENV)/.installed: $(VENV)/.group-build
	RESALG_BUILD=none $(PIP) --no-build-isolation --editable .
	@touch $@

$(VENV)/.built: $(VENV)/.installed $(SOURCES)
	@echo "Compiling resalg, which takes a minute or two the first time"
	$(call compile,release)
	@touch $@

# A copy of the package in build/NAME, compiled with that name's flags in setup.py.
instrumented-%: $(VENV)/.built
	RESALG_BUILD=$* $(BIN)/python setup.py --quiet build --build-base build/temp-$* --build-lib build/$*
