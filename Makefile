.PHONY: demo test test-fast lint bench docs oracle oracle-slow oracle-kubeadm oracle-clouds oracle-karpenter release-data

# With UPGATE_CORPUS set, the tests that need real add-ons' manifests run too.
CORPUS_TESTS := $(if $(UPGATE_CORPUS),--include-ignored --skip slow:: --skip kubeadm_upgrades:: --skip karpenter::oracle --skip clouds::moto::)

# These repeat another test on an older server or on more inputs. `make oracle-slow` runs them, which
# keeps `.ci/run` within half an hour.
REPEATED_TESTS := with_the_oldest_server the_script_mends_every_real_add_on

# `make demo KEEP=1` leaves the cluster up until you press Enter.
demo:
	cargo build --locked --bin upgate --example demo
	KEEP='$(KEEP)' cargo run --locked --quiet --example demo

# Each cluster test runs a control plane, so their number at once does not follow the cores.
export RUST_TEST_THREADS ?= 2

# The tests that need no API server.
test-fast:
	cargo test --locked --lib --test cli --test layout

test:
	cargo test --locked -- $(CORPUS_TESTS) $(addprefix --skip ,$(REPEATED_TESTS))
	tests/install.sh

lint:
	cargo fmt --check
	cargo clippy --locked --all-targets -- -D warnings
	git ls-files -z '*.sh' .ci/run | xargs -0 shellcheck
	biome lint --error-on-warnings src/report/html/*.js
	actionlint

# `make bench PARTS=check` runs one part; docs/performance.md names them.
# No process may take more than 12 GiB. The API server of the large cluster comes nearest.
bench:
	ulimit -d 12582912 && GOMEMLIMIT=9GiB cargo bench --profile dist --features jemalloc --locked --bench upgate -- $(PARTS)

docs:
	UPGATE_WRITE_DOCS=1 cargo test --locked --lib cli::reference

# Real upgrades, drains and webhook calls, against upgate's verdicts. `make oracle ONLY=drains` runs one sweep.
oracle:
ifeq ($(ONLY),kubeadm)
	$(MAKE) oracle-kubeadm
else
	UPGATE_SWEEP=1 cargo test --locked --test cluster -- --nocapture $(if $(ONLY),$(ONLY)::oracle $(ONLY)::filters $(ONLY)::pod_security $(ONLY)::conversions,::oracle ::filters ::pod_security ::conversions differential::)
	$(if $(filter rolls,$(ONLY)),cargo test --locked --test cluster -- --ignored --nocapture rolls::slow::)
	$(if $(ONLY),,$(MAKE) oracle-slow oracle-kubeadm oracle-clouds)
endif

oracle-kubeadm:
	@test "$$(id -u)" = 0 || { echo 'The kubeadm clusters need root, for their namespaces.' >&2; exit 1; }
	cargo test --locked --test cluster -- --ignored --nocapture kubeadm_upgrades::

# The real `aws` against moto, and four minutes of mangled answers.
oracle-clouds:
	@test "$$(id -u)" = 0 || { echo 'The network with no way out needs root.' >&2; exit 1; }
	cargo test --locked --test cluster -- --ignored --nocapture clouds::moto::
	ulimit -d 8388608 && UPGATE_SWEEP=1 cargo test --locked --lib -- --nocapture cloud::tests::mutations::

# A real Karpenter. docs/testing.md has the variables that name it.
oracle-karpenter:
	cargo test --locked --test cluster -- --ignored --nocapture karpenter::oracle

oracle-slow: target/released/target/debug/upgate
	UPGATE_RELEASED=$(CURDIR)/target/released cargo test --locked --test cluster -- --ignored --nocapture slow::
	cargo test --locked --test cluster -- $(if $(UPGATE_CORPUS),--include-ignored) $(REPEATED_TESTS)
	UPGATE_SWEEP=1 cargo test --locked --lib dump::tests::fuzz

# The last release, from which upgate's own upgrade is tested.
RELEASED := 8f9c44b
target/released/target/debug/upgate: Makefile
	rm -rf target/released && mkdir -p target/released
	git archive $(RELEASED) | tar -x -C target/released
	cd target/released && cargo build --locked --bin upgate --target-dir target

release-data:
	cargo run --locked --quiet --example release-data -- $(ONLY)
