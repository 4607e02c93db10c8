#!/usr/bin/env bash
# Builds the offline runner image, and with PUSH=true pushes it. Runs under bash 3.2.
#
#   TFBAKE_PATH  the repository's folder or parent file, such as ../../live/terragrunt.hcl
#   TFBAKE_BASE  the base image
#   TFBAKE_TAG   the image's name; several are separated by commas
#   TFBAKE       the program, where it is not on PATH
#
# The first three default to what tfbake.toml says. Arguments are passed on as flags.
set -e

tfbake=${TFBAKE:-tfbake}
if ! command -v "$tfbake" >/dev/null; then
  echo "error: cannot find $tfbake" >&2
  echo "  hint: install tfbake, or set TFBAKE to its path" >&2
  exit 2
fi

# With no path and no tfbake.toml above, tfbake reads this folder, which may hold a stale versions.tf.
if [ -n "${TFBAKE_PATH:-}" ]; then
  set -- "$@" -- "$TFBAKE_PATH"
fi
exec "$tfbake" build --require-path "$@"
