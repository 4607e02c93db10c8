#!/usr/bin/env bash
# Runs the linters and all tests, after installing the programs that they need.
set -euo pipefail
cd "$(dirname "$0")/.."

scripts/install-tools.sh
export PATH=$PWD/target/tools/bin:$PATH

lint() {
  if command -v "$1" >/dev/null; then
    "$@"
  elif [ -n "${TFBAKE_REQUIRE_TOOLS:-}" ]; then
    echo "FAILED $1: this machine lacks it" >&2
    exit 1
  else
    echo "SKIPPED $1: this machine lacks it" >&2
  fi
}

cargo fmt --check
lint shellcheck .ci/run scripts/*.sh docker/offline-runner/build.sh
lint actionlint docs/recipes/github.yml docs/recipes/gitea.yml .github/workflows/release.yml
lint check-jsonschema --builtin-schema vendor.gitlab-ci docs/recipes/gitlab.yml
cargo clippy --locked --all-targets -- --deny warnings
# This shows that the Rust code compiles for a Mac. With no Apple SDK, the dependencies' C is skipped.
apple=$PWD/target/tools/apple/bin
RUSTC=$apple/rustc CC_aarch64_apple_darwin=true CXX_aarch64_apple_darwin=true AR_aarch64_apple_darwin=true \
  lint "$apple/cargo" check --locked --target aarch64-apple-darwin --target-dir target/apple
# Many tests wait for Docker or for a timeout, so a thread for each core would leave cores idle.
export RUST_TEST_THREADS=${RUST_TEST_THREADS:-$((2 * $(getconf _NPROCESSORS_ONLN)))}
cargo test --locked "$@"
