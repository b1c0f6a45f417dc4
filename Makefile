PYTHON ?= python3
BIN := .venv/bin
# Real corpora and right values, which may not be redistributed. Only `make bench` needs them.
REFERENCE ?= ../shared

.PHONY: demo test lint docs bench

demo: .venv/core
	@for job in demo_speech demo_parsing; do \
	  for command in prepare hparams "show --limit=2" batches; do \
	    printf '\n$$ utterset %s --gin_file=%s.gin\n' "$$command" $$job; \
	    $(BIN)/utterset $$command --gin_file=$$job.gin || exit 1; \
	  done; \
	done

test: .venv/dev
	$(BIN)/pytest -n 2 --dist=loadfile $(PYTEST_ARGS)

lint: .venv/dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --strict

docs: .venv/dev
	$(BIN)/python tools/reference.py

bench: .venv/dev .peers/t2t
	PYTHONPATH=.peers/t2t $(BIN)/python benchmarks/subwords.py $(REFERENCE)/golden/t2t
	$(BIN)/python benchmarks/encoders.py $(REFERENCE)/golden/t2t

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/core: pyproject.toml setup.py | $(BIN)/pip
	$(BIN)/pip install --quiet -e .
	touch $@

.venv/dev: pyproject.toml setup.py | $(BIN)/pip
	$(BIN)/pip install --quiet -e '.[dev]'
	touch $@ .venv/core

# Tensor2Tensor's own dependencies no longer install, and its text encoder needs none of them.
.peers/t2t: | $(BIN)/pip
	$(BIN)/pip install --quiet --no-deps --target $@ tensor2tensor==1.15.7
