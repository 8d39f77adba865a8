# End-to-end tests mostly wait, so more of them run at once than there may be cores.
TEST_THREADS ?= 6
SCRIPTS := .ci/run e2e/fetch-tools e2e/node-cluster

.PHONY: help test test-traffic lint crds demo

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "  %-8s %s\n", $$1, $$2 }' $(MAKEFILE_LIST)

test: ## Run all tests, on a real Kubernetes control plane where they need one
	cargo test --locked -- --test-threads=$(TEST_THREADS)

test-traffic: ## Stop real Traefik pods under load, and count lost requests (needs root)
	cargo test --locked --test e2e --config 'target."cfg(unix)".runner="e2e/node-cluster"' -- --ignored --nocapture traffic::

lint: ## Check formatting, and run clippy and shellcheck
	cargo fmt --check
	cargo clippy --locked --all-targets -- -D warnings
	shellcheck $(SCRIPTS)

crds: ## Generate crds/ from the Rust types
	cargo build --locked -q
	mkdir -p crds
	cargo run --locked -q -- crds > crds/gatescale.dev.yaml

demo: ## Watch the operator scale a gateway on a real control plane
	cargo test --locked --test e2e -- --ignored --exact --nocapture demo::demo
