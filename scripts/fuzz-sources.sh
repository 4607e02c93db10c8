#!/usr/bin/env bash
# Holds tfbake against terraform, tofu and terragrunt on many more generated module sources than the
# tests do: ten for each seed and each place where a source can stand.
#
#   scripts/fuzz-sources.sh [FIRST..END]     the default is 1..101
set -euo pipefail
cd "$(dirname "$0")/.."

scripts/install-tools.sh
TFBAKE_FUZZ_SEEDS=${1:-1..101} cargo test --locked --test cli spellings::generated -- --nocapture
