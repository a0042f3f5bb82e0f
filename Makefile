PYTHON ?= python3
BIN := .venv/$(if $(filter Windows_NT,$(OS)),Scripts,bin)
READY := .venv/ready

.PHONY: start test test-hosts test-windows soak lint bench docs pins

start: $(READY)
	@$(BIN)/aura daemon start

test: $(READY)
	$(BIN)/python -m pytest -n auto --ignore tests/real_hosts

test-hosts: $(READY)
	$(BIN)/python -m pytest tests/real_hosts

# Needs wine, micromamba and uv. `make test-windows ONLY="-k hook"` passes options to pytest.
test-windows: $(READY)
	tests/windows/run $(ONLY)

# `make soak SEED=7` injects other faults at other moments.
soak: $(READY)
	AURA_SOAK=1 AURA_SOAK_SEED=$(or $(SEED),1) $(BIN)/python -m pytest --hypothesis-seed=$(or $(SEED),1) \
		tests/soak tests/server/test_accessibility.py tests/hosts/test_bytes.py

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	PYTHONPATH=tests/.src $(BIN)/lint-imports

# `make bench ONLY="append verify"` runs some of the modules in tests/bench.
bench: $(READY)
	$(BIN)/python -m tests.bench $(ONLY)

docs: $(READY)
	$(BIN)/python -m tests.reference

# Needs uv. Run it after changing the dependencies in pyproject.toml.
pins:
	uv pip compile pyproject.toml --all-extras --group dev --universal --python-version 3.11 \
		--no-header --no-annotate --quiet -o requirements-dev.txt

$(READY): pyproject.toml requirements-dev.txt
	@echo "Installing Aura and its tools into .venv. This takes a minute or so, once."
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --disable-pip-version-check -r requirements-dev.txt -e .
	@touch $@
