#!/usr/bin/env bash
# Holds the evaluator against terraform, tofu and terragrunt on many more generated cases than the
# tests do: a thousand for each seed and program.
#
#   scripts/fuzz.sh [FIRST..END]     the default is 1..100
set -euo pipefail
cd "$(dirname "$0")/.."

scripts/install-tools.sh
TFBAKE_FUZZ_SEEDS=${1:-1..100} cargo test --locked --bin tfbake generated_cases -- --nocapture
