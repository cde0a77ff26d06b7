# LIBTORCH=DIR uses that LibTorch; otherwise one is installed. FLAVOUR=cpu|cuda and SOURCE=conda|wheel choose which.
SHELL := bash
.SHELLFLAGS := -eu -o pipefail -c
export LIBTORCH FLAVOUR SOURCE

PREFIX ?= $(HOME)/.local
VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo development)
DIST := gridface-$(VERSION)-linux-$(shell uname -m)
DEMO := runs/demo
COMPUTING := ./tensor/... ./nn/... ./gridface ./iagg ./model/... ./eval/... ./face/... ./train/... ./cmd/...
SLOW := TestKilledRun|TestALostProcess|TestUnderTorchrun|TestAblation|TestCalibrateNotices|TestAFineTunedImport|TestImportsGive|TestONNXModelsGive|TestEachPersonWho|TestClusterSorts|TestIdentifyGives
ON_CPUS_ONLY := TestKilledRun|TestALostProcess|TestOneTaskOnEach|TestUnderTorchrun|TestFromAnotherModule|TestCalibrateNotices|TestAFineTunedImport

WITH_TORCH := variables=$$(scripts/env); eval "$$variables";
# Packages share the cores, so idle threads must not spin.
GO_TEST = OMP_WAIT_POLICY=passive go test -p 2 $(TESTFLAGS)
WITH_TOOLS := variables=$$(scripts/tools); eval "$$variables";

.PHONY: build test test-slow test-simulated test-cuda test-race test-gpu lint demo bench bundle install dist clean

build:
	@$(WITH_TORCH) go build -ldflags '-X main.version=$(VERSION)' -o bin/gridface ./cmd/gridface
	@echo "built bin/gridface"

test:
	@$(WITH_TORCH) $(GO_TEST) -skip '$(SLOW)' ./...

# The rest: they wait for processes to die, for the peers to build large networks, or for whole videos.
test-slow:
	@$(WITH_TORCH) $(GO_TEST) -run '$(SLOW)' ./cmd/... ./face ./model/...

# The packages that compute, on simulated GPUs.
test-simulated:
	@$(WITH_TORCH) TEST_DEVICE=simulated $(GO_TEST) -skip '$(ON_CPUS_ONLY)' $(COMPUTING)

# The tests against a CUDA build of LibTorch, on the CPU. It needs no GPU.
test-cuda:
	@export LIBTORCH= FLAVOUR=cuda; $(WITH_TORCH) $(GO_TEST) -skip '$(ON_CPUS_ONLY)' $(COMPUTING)

test-race:
	@$(WITH_TORCH) $(GO_TEST) -race -skip TestFromAnotherModule ./face/...

# The tests and the benchmark on a real GPU. PEER_PYTHON is a Python whose PyTorch can use it.
test-gpu: build
	@$(WITH_TORCH) OMP_NUM_THREADS=2 TEST_DEVICE=cuda:0 go test $(TESTFLAGS) -skip '$(ON_CPUS_ONLY)' $(COMPUTING)
	@GRIDFACE_KERNELS=true GRIDFACE_GRAPHS=true $${PEER_PYTHON:-python3} peer/compare.py bin/gridface $(or $(CASES),iresnet50:128 small:128)

lint:
	@$(WITH_TORCH) $(WITH_TOOLS) "$$LINTER" run ./...; go vet ./...; \
	"$$PEER_PYTHON" -m ruff check peer; "$$PEER_PYTHON" -m ruff format --check peer; "$$PEER_PYTHON" -m mypy peer

demo: build
	@echo "The demo's faces are synthetic: its figures say nothing about real people."
	bin/gridface synth --out $(DEMO)/faces --people 200 --photos 6 --force
	bin/gridface synth --out $(DEMO)/strangers --people 60 --photos 6 --seed 1 --force
	bin/gridface train --data $(DEMO)/faces --out $(DEMO)/run --set train.steps=400 --set train.batch=64 --force
	bin/gridface eval $(DEMO)/run --protocol folder --data $(DEMO)/strangers
	bin/gridface rectify $(DEMO)/run $(DEMO)/strangers/synthetic-1-{1,2,3,4,5,6,7,8}/1.jpg --landmark-noise 0.15 --out $(DEMO)/rectified.png --force
	@echo "Look at $(DEMO)/rectified.png and $(DEMO)/run/report.html."

# CASES='iresnet50:48 small:256' times other models of peer/twins.py, and other batches.
bench: build
	@$(WITH_TOOLS) "$$PEER_PYTHON" peer/compare.py bin/gridface $(CASES)

bundle: build
	@rm -rf dist/$(DIST); $(WITH_TORCH) scripts/bundle bin/gridface dist/$(DIST)
	@cp -R scripts/install README.md LICENSE config.yaml docs dist/$(DIST)
	@cp internal/onnxpb/LICENSE dist/$(DIST)/LICENSE.onnx

install: bundle
	@dist/$(DIST)/install "$(PREFIX)"; rm -rf dist/$(DIST)

dist: bundle
	tar -C dist -c $(DIST) | gzip -1 >dist/$(DIST).tar.gz
	@rm -rf dist/$(DIST)

clean:
	rm -rf bin dist $(DEMO)
