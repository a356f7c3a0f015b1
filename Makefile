# Every target does its own set-up. SWEEPR_TORCH names a torch of your own, instead of the one that is installed.

# One set of flags for everything, so that tch's C++ glue is compiled once.
CARGO_FLAGS := --release --workspace --all-features --locked
GPU_TESTS := --test gpu --test gpu_jobs
WITH_TORCH := LIBTORCH="$$(bash scripts/setup.sh)" && export LIBTORCH &&
# The published data sets, for the tests that compare with them. Those say so if they are skipped.
SWEEPR_TEST_DATA ?= $(or $(SWEEPR_DATA),$(abspath ../shared/data))

.PHONY: build quickstart wheel test test-gpu gpu-check gpu-check-programs test-install bench lint

build:
	@$(WITH_TORCH) cargo build $(CARGO_FLAGS)

quickstart: build
	@target/release/sweepr run sweeps/quickstart.yaml

wheel:
	@$(WITH_TORCH) SWEEPR_TORCH="$$LIBTORCH" "$$(bash scripts/setup.sh python)" -m pip wheel --no-deps --wheel-dir dist .

# Tests run side by side, and OpenMP's threads spin when they outnumber the cores.
test:
	@$(WITH_TORCH) python="$$(bash scripts/setup.sh test)" && \
	SWEEPR_TEST_PYTHON="$$python" SWEEPR_TEST_DATA="$(SWEEPR_TEST_DATA)" SWEEPR_TORCH="$$LIBTORCH" \
	LD_LIBRARY_PATH="$$LIBTORCH/lib$${LD_LIBRARY_PATH:+:$$LD_LIBRARY_PATH}" \
	OMP_NUM_THREADS=1 cargo test $(CARGO_FLAGS) --no-fail-fast $(TESTS)

test-gpu:
	@$(MAKE) --no-print-directory test TESTS="$(GPU_TESTS)"

gpu-check-programs:
	@$(WITH_TORCH) bash scripts/gpu_check_programs.sh $(CARGO_FLAGS) $(GPU_TESTS)

# Without Rust, it takes the programs that were copied to dist/gpu-check, and python3's own torch.
gpu-check:
	@if command -v cargo >/dev/null; then \
		$(MAKE) --no-print-directory gpu-check-programs && "$$(bash scripts/setup.sh gpu-check)" scripts/gpu_check.py; \
	else python3 scripts/gpu_check.py; fi

test-install:
	@$(WITH_TORCH) SWEEPR_TORCH="$$LIBTORCH" CARGO_TARGET_DIR="$(abspath target/install)" bash tests/install.sh

bench: build
	@python="$$(bash scripts/setup.sh bench)" && export SWEEPR_DATA="$${SWEEPR_DATA:-$(abspath target/data)}" && \
	target/release/sweepr data fetch scan-mcd && cargo build --release -p sweepr-search --example search_driver && \
	"$$python" bench/training.py && "$$python" bench/dispatch.py && "$$python" bench/job_start.py && \
	"$$python" bench/crowd.py && "$$python" bench/tables.py && "$$python" bench/planning.py && \
	"$$python" bench/dashboard.py && "$$python" bench/search.py && "$$python" bench/python_package.py

lint:
	cargo fmt --all --check
	@$(WITH_TORCH) cargo clippy $(CARGO_FLAGS) --all-targets $(GPU_TESTS) -- -D warnings
	bash .ci/lint
