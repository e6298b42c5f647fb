# `make help` lists the targets.

IMAGE   ?= sketchlog-operator:local
VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo unknown)
SOURCE  ?= sketchlog.io/operator
GOARCH  ?= $(shell go env GOARCH)
SEEDS   ?= 200
CACHE   ?= $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/sketchlog-operator
# Only the command line can ask for a push, not the environment.
PUSH    :=

# A version that is asked for beats the programs in KUBEBUILDER_ASSETS.
ifdef KUBERNETES_VERSION
override KUBEBUILDER_ASSETS :=
export KUBEBUILDER_ASSETS
else
KUBERNETES_VERSION := 1.34.3
endif

# Programs come from conda-forge, pinned, each set in a folder of its own.
KUBERNETES := $(CACHE)/kubernetes-$(KUBERNETES_VERSION)
LINT       := $(CACHE)/golangci-lint-2.12.2
HELM       := $(CACHE)/helm-4.2.0
GORELEASER := $(CACHE)/goreleaser-2.11.2-syft-1.44.0
TRAEFIK    := $(CACHE)/traefik-3.7.1
MINIO      := $(CACHE)/minio-2025.01.20
POSTGRES   := $(CACHE)/postgresql-18.6
SCRIPTS    := $(CACHE)/ruff-0.16.9-mypy-2.3.0
$(KUBERNETES)/fetched: PACKAGES := kubernetes-server=$(KUBERNETES_VERSION) kubernetes-client=$(KUBERNETES_VERSION) etcd=3.4.16
$(LINT)/fetched:       PACKAGES := golangci-lint=2.12.2
$(HELM)/fetched:       PACKAGES := kubernetes-helm=4.2.0
$(GORELEASER)/fetched: PACKAGES := goreleaser=2.11.2 syft=1.44.0
$(TRAEFIK)/fetched:    PACKAGES := traefik=3.7.1
$(MINIO)/fetched:      PACKAGES := minio-server=2025.01.20.14.49.07
$(POSTGRES)/fetched:   PACKAGES := postgresql=18.6
$(SCRIPTS)/fetched:    PACKAGES := ruff=0.16.9 mypy=2.3.0

# conda-forge has no promtool, so it is the one on PATH or else Debian's. e2e runs the prometheus beside it.
PROMTOOL ?= $(or $(shell command -v promtool),$(CACHE)/prometheus-2.42.0/usr/bin/promtool)
# Nor has it PgBouncer.
PGBOUNCER := $(CACHE)/pgbouncer-1.18.0
# The makers' package: the server for the tests, and the Python operator for e2e and bench.
export SKETCHLOG := $(CACHE)/sketchlog-1.2.5
# The launcher is tested on this one too. It has only the package, and borrows the rest.
export OLDER_SKETCHLOG := $(CACHE)/sketchlog-1.2.4
# And on the SQLite and the libraries that the makers' image probably has.
export IMAGE_SKETCHLOG := $(CACHE)/sketchlog-1.2.5-sqlite-3.46.1-fastapi-0.139.2
# The version of backup.image's default. conda-forge has only an older one, so it is built from the makers' module.
export LITESTREAM := $(CACHE)/litestream-0.5.18
# The releases, from the history, for the trials of an upgrade.
RELEASED := $(CACHE)/released-66ca90e
SERVERS := $(SKETCHLOG)/installed $(OLDER_SKETCHLOG)/installed $(LITESTREAM)/litestream $(MINIO)/fetched $(POSTGRES)/fetched $(PGBOUNCER)/bin/pgbouncer

# Programs in KUBEBUILDER_ASSETS win. What is there is not fetched.
MISSING := $(foreach tool,etcd kube-apiserver kube-controller-manager kubectl,$(if $(wildcard $(or $(KUBEBUILDER_ASSETS),/nonexistent)/$(tool)),,$(tool)))
CONTROL_PLANE := $(if $(strip $(MISSING)),$(KUBERNETES)/fetched)
CHART_TOOL    := $(if $(wildcard $(or $(KUBEBUILDER_ASSETS),/nonexistent)/helm),,$(HELM)/fetched)
export SKETCHLOG_TOOLS := $(KUBERNETES)/bin:$(HELM)/bin:$(MINIO)/bin:$(POSTGRES)/bin:$(PGBOUNCER)/bin

# Each of these is one program.
PYTHON := templates/launcher templates/unpack.py cmd/tests/e2e/client.py
BINARY := $(CURDIR)/.build/sketchlog-operator
BUILD  := CGO_ENABLED=0 go build -trimpath -ldflags '-s -w -X main.release=$(VERSION)'

RELEASE    := .build/release
LICENSES   := .build/THIRD_PARTY_LICENSES.txt
IMAGE_FILE  = $(or $(ARCHIVE),.build/image.tar)
IMAGE_TAG   = $(or $(word 2,$(subst :, ,$(notdir $(IMAGE)))),latest)
IMAGE_NAME  = $(patsubst %:$(IMAGE_TAG),%,$(IMAGE))
# Helm insists on a semantic version, which an untagged commit lacks.
CHART_VERSION = $(if $(word 3,$(subst ., ,$(VERSION))),$(VERSION:v%=%),0.0.0-g$(VERSION))

.PHONY: help build demo test lint golden fuzz soak image release earlier-releases e2e e2e-short bench bench-operator bench-launcher bench-servers

help: ## List the targets
	@sed -n 's/^\([a-z0-9-]*\):.*## /\1\t/p' Makefile

build: ## Build .build/sketchlog-operator
	$(BUILD) -o '$(BINARY)' ./cmd/sketchlog-operator

demo: $(CONTROL_PLANE) $(SKETCHLOG)/installed build ## Show the operator on a throwaway control plane, and real servers with a store; KEEP=1 stays up
	@$(BUILD) -o .build/demo ./cmd/tools/demo
	@.build/demo -operator '$(BINARY)' -python '$(SKETCHLOG)/bin/python' $(if $(KEEP),-keep)

test: $(CONTROL_PLANE) $(CHART_TOOL) $(SERVERS) $(IMAGE_SKETCHLOG)/installed ## Run the unit, golden, launcher and control-plane tests with the race detector; KUBERNETES_VERSION=1.30.3 picks the control plane
	go test -race -count=1 -timeout 1h ./... $(ARGS)

lint: $(LINT)/fetched $(SCRIPTS)/fetched $(SKETCHLOG)/installed $(PROMTOOL) ## Check format, types, style, go.mod, the scripts and the alert rules
	go vet -tags e2e ./...
	'$(LINT)/bin/golangci-lint' run
	go mod tidy -diff
	'$(SCRIPTS)/bin/ruff' check --no-cache --line-length 160 --select E,F,B,UP,I --config 'src = ["templates"]' $(PYTHON) templates/launcher_test
	for program in $(PYTHON); do '$(SCRIPTS)/bin/mypy' --cache-dir .build/mypy --strict --python-executable '$(SKETCHLOG)/bin/python' $$program || exit; done
	'$(PROMTOOL)' check rules crds/monitoring/alerts.yaml crds/monitoring/latency-example.yaml
	'$(PROMTOOL)' test rules crds/monitoring/alerts_test.yaml

golden: ## Rewrite what is generated: the packed launcher, golden/, the chart's copies of the manifests, and the docs' table of reasons
	go run ./cmd/tools/pack
	cp crds/crd.yaml crds/rbac.yaml crds/monitoring/alerts.yaml crds/chart/files/
	go test ./golden ./crds/reason -update

fuzz: ## Fuzz the file reader and the rendering of text, a minute each
	go test ./crds -run '^$$' -fuzz FuzzRead -fuzztime 1m
	go test ./render -run '^$$' -fuzz FuzzTextStaysText -fuzztime 1m

soak: $(CONTROL_PLANE) $(SERVERS) ## Kill the store, PostgreSQL and servers 100 times each, and run the model test on SEEDS seeds; ARGS="-first-seed N" starts elsewhere
	go test -count=1 -timeout 0 ./cmd/tests/launcher -run 'TestKills$$|UnderKills$$' -v -kills 100
	go test -count=1 -timeout 0 ./cmd/tests/integration -run 'TestModel$$' -v -seeds $(SEEDS) $(ARGS)

image: ## Build the operator's image as IMAGE into ARCHIVE, for each GOARCH; PUSH=1 pushes it
	for arch in $(GOARCH); do GOOS=linux GOARCH=$$arch $(BUILD) -o .build/images/$$arch ./cmd/sketchlog-operator || exit; done
	GOOS= GOARCH= CGO_ENABLED=0 go run -trimpath ./cmd/tools/licenses ./cmd/sketchlog-operator >$(LICENSES)
	GOOS= GOARCH= CGO_ENABLED=0 go run -trimpath ./cmd/tools/image -name '$(IMAGE)' -archive '$(IMAGE_FILE)' \
	  -version '$(VERSION)' -source '$(SOURCE)' -licenses $(LICENSES) $(if $(filter 1,$(PUSH)),-push) $(GOARCH:%=.build/images/%)
ifeq ($(words $(GOARCH)),1)
	@for engine in docker podman; do if $$engine info >/dev/null 2>&1; then exec $$engine load --input '$(IMAGE_FILE)'; fi; done
endif

release: $(GORELEASER)/fetched $(HELM)/fetched $(KUBERNETES)/fetched ## Build every file of release VERSION, for IMAGE, in .build/release; publishes nothing
	rm -rf $(RELEASE) .build/chart
	mkdir -p $(RELEASE)
	cp -R crds/chart .build/chart
	sed -e 's|^  repository: .*|  repository: $(IMAGE_NAME)|' -e 's|^  tag: .*|  tag: "$(IMAGE_TAG)"|' crds/chart/values.yaml >.build/chart/values.yaml
	'$(HELM)/bin/helm' package .build/chart --version '$(CHART_VERSION)' --app-version '$(VERSION)' --destination $(RELEASE)
	'$(HELM)/bin/helm' template $(RELEASE)/*.tgz | grep -F 'image: "$(IMAGE_NAME):$(IMAGE_TAG)"'
	'$(KUBERNETES)/bin/kubectl' kustomize crds | sed 's|image: sketchlog-operator:local$$|image: $(IMAGE)|' >$(RELEASE)/install.yaml
	grep -F 'image: $(IMAGE)' $(RELEASE)/install.yaml
	$(MAKE) --no-print-directory image GOARCH='amd64 arm64' ARCHIVE='$(RELEASE)/sketchlog-operator_$(VERSION)_image.tar' PUSH=
	cp $(LICENSES) $(RELEASE)
	VERSION='$(VERSION)' RELEASE=$(RELEASE) PATH="$(GORELEASER)/bin:$$PATH" goreleaser release --snapshot --clean --timeout 2h
	mv .build/goreleaser/*.tar.gz .build/goreleaser/*.zip .build/goreleaser/*.spdx.json .build/goreleaser/checksums.txt $(RELEASE)

e2e: $(KUBERNETES)/fetched $(HELM)/fetched $(TRAEFIK)/fetched $(SERVERS) $(PROMTOOL) build ## Run real SketchLog servers under the operator on a real node; needs root
	CACHE='$(CACHE)' RELEASED='$(RELEASED)' TRAEFIK='$(TRAEFIK)/bin/traefik' PROMTOOL='$(PROMTOOL)' cmd/tests/e2e/run $(ARGS)

e2e-short: ## The same without its longest trials, as CI runs it
	$(MAKE) e2e ARGS='-test.short'

bench: bench-operator bench-launcher bench-servers ## Measure the figures of docs/performance.md

bench-servers: ## Those through the Service, and of backup and restore, on a real node; needs root
	$(MAKE) e2e ARGS='-test.run NONE -test.bench . -test.benchtime 1x'

bench-launcher: $(SERVERS) ## Those of a server and the store beside a stock server, on loopback
	go test -timeout 0 ./cmd/tests/launcher -run NONE -bench . -benchtime 1x $(ARGS)

bench-operator: $(CONTROL_PLANE) $(HELM)/fetched build ## Those of the operator
	$(BUILD) -o .build/bench ./cmd/tools/bench
	.build/bench -operator '$(BINARY)' -helm '$(HELM)/bin/helm' -python '$(SKETCHLOG)/bin/python' $(ARGS)

$(CACHE)/%/fetched:
	@command -v micromamba >/dev/null || { \
	  echo "micromamba is needed to fetch $(PACKAGES) from conda-forge, and is not on PATH."; \
	  echo "Install it: https://mamba.readthedocs.io/en/latest/installation/micromamba-installation.html"; \
	  echo "For test and demo, KUBEBUILDER_ASSETS may instead name a folder with etcd, kube-apiserver,"; \
	  echo "kube-controller-manager, kubectl and, for test, helm."; exit 1; } >&2
	rm -rf '$(@D)'
	micromamba create --yes --quiet --prefix '$(@D)' --override-channels --channel conda-forge $(PACKAGES)
	touch '$@'

$(SKETCHLOG)/fetched: PACKAGES := python=3.11 pip
$(SKETCHLOG)/installed: $(SKETCHLOG)/fetched
	'$(@D)/bin/python' -m pip install --quiet --requirement cmd/tests/e2e/server/requirements.txt
	touch '$@'

$(IMAGE_SKETCHLOG)/fetched: PACKAGES := python=3.11 libsqlite=3.46.1 pip
$(IMAGE_SKETCHLOG)/installed: $(IMAGE_SKETCHLOG)/fetched
	'$(@D)/bin/python' -m pip install --quiet --requirement cmd/tests/launcher/testdata/image-requirements.txt
	touch '$@'

$(OLDER_SKETCHLOG)/installed: $(SKETCHLOG)/installed
	'$(SKETCHLOG)/bin/python' -m pip install --quiet --no-deps --upgrade --target '$(@D)' sketchlog==1.2.4
	touch '$@'

earlier-releases: $(RELEASED)/router.tar $(CACHE)/released-002cbb1/sketchlog-operator $(CACHE)/released-82fc210/sketchlog-operator

$(CACHE)/released-%/sketchlog-operator:
	mkdir -p '$(@D)'
	git archive $* | tar -x -C '$(@D)'
	cd '$(@D)' && go build -o sketchlog-operator ./cmd/sketchlog-operator

# The image of that release's routers, by its own script.
$(RELEASED)/router.tar: $(RELEASED)/sketchlog-operator
	cd '$(@D)' && work=$$PWD arch=$(GOARCH) bash -euc "$$(sed -n '/^build_router/,/^}/p' cmd/tools/e2e/run); build_router"

$(CACHE)/litestream-%/litestream:
	CGO_ENABLED=0 GOBIN='$(@D)' go install github.com/benbjohnson/litestream/cmd/litestream@v$*

$(CACHE)/prometheus-2.42.0/usr/bin/promtool:
	@command -v apt-get >/dev/null || { echo "Put promtool on PATH: it comes with Prometheus." >&2; exit 1; }
	mkdir -p '$(CACHE)/prometheus-2.42.0'
	cd '$(CACHE)/prometheus-2.42.0' && apt-get download -qq 'prometheus=2.42.0*' && dpkg-deb -x prometheus_*.deb . && rm prometheus_*.deb

# It is unpacked with the two libraries that a small system lacks, so that the host gains no service.
$(PGBOUNCER)/bin/pgbouncer:
	@command -v apt-get >/dev/null || { echo "Put a link to PgBouncer at $@." >&2; exit 1; }
	mkdir -p '$(@D)'
	cd '$(PGBOUNCER)' && apt-get download -qq 'pgbouncer=1.18.0*' libc-ares2 libevent-2.1-7 && for deb in *.deb; do dpkg-deb -x $$deb . && rm $$deb || exit; done
	printf '#!/bin/sh\nLD_LIBRARY_PATH="%s" exec "%s" "$$@"\n' '$(PGBOUNCER)'/usr/lib/*-linux-gnu '$(PGBOUNCER)/usr/sbin/pgbouncer' >'$@'
	chmod +x '$@'
