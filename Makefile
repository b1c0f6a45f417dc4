PYTHON ?= python3
BIN := .venv/bin
# Real corpora and right values, which may not be redistributed. Benchmarks need them.
REFERENCE ?= ../shared

.PHONY: demo test lint docs bench bench-parts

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

# Beside the peers, which get an environment of their own.
bench: .venv/dev .peers/env/ready
	$(BIN)/python benchmarks/peers/run.py $(REFERENCE) $(BENCH_ARGS)

# Each part against a baseline, or against itself on more data.
bench-parts: .venv/dev .peers/t2t
	PYTHONPATH=.peers/t2t $(BIN)/python benchmarks/subwords.py $(REFERENCE)/golden/t2t
	$(BIN)/python benchmarks/encoders.py $(REFERENCE)/golden/t2t
	$(BIN)/python benchmarks/audio_batches.py $(REFERENCE)/data/an4
	$(BIN)/python benchmarks/plan.py $(REFERENCE)/data/ptb_sample
	$(BIN)/python benchmarks/scaling.py
	$(BIN)/python benchmarks/stream_scaling.py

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

.peers/env/ready: benchmarks/peers/requirements.txt
	$(PYTHON) -m venv .peers/env
	.peers/env/bin/pip install --quiet -r $<
	touch $@
