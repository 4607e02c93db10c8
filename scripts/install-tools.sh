#!/usr/bin/env bash
# Installs the real programs that the tests and the benchmark use. What cannot be installed is left
# out, and each test that needs it then says that it was skipped.
set -euo pipefail
cd "$(dirname "$0")/.."
tools=$PWD/target/tools
export PATH=$tools/bin:$PATH:/usr/sbin

missing=""
for pair in docker-registry:docker-registry nginx:nginx-light busybox:busybox-static gpg:gnupg git:git \
  shellcheck:shellcheck umoci:umoci openssl:openssl ps:procps perl:perl script:bsdutils curl:curl; do
  command -v "${pair%:*}" >/dev/null || missing="$missing ${pair#*:}"
done
if [ -n "$missing" ]; then
  as_root() { if [ "$(id -u)" = 0 ]; then "$@"; else sudo -n "$@"; fi; }
  if command -v apt-get >/dev/null && as_root true; then
    as_root apt-get update -qq
    # RUNLEVEL=1 keeps the servers from being started as services; the tests start their own.
    # shellcheck disable=SC2086
    as_root env DEBIAN_FRONTEND=noninteractive RUNLEVEL=1 apt-get install -y -qq --no-install-recommends $missing
  else
    echo "NOT INSTALLED:$missing (that needs apt-get and root)" >&2
  fi
fi

programs="terraform opentofu terragrunt skopeo crane cosign syft actionlint check-jsonschema cyclonedx-python-lib act pre-commit"
# Apart and without their dependencies, which would hold terraform at an old version and hide the system's git.
apart="terraform-provider-random gitea=1.25.5"
# The oldest Terragrunt that is supported, and one of the last before 1.0.
terragrunts="0.67.16 0.85.1"
# A standard library works only with the very compiler that built it.
apple="rust=1.96.0 rust-std-aarch64-apple-darwin=1.96.0 rust-std-$(uname -m)-unknown-linux-gnu=1.96.0"
[ "$(cat "$tools/ready" 2>/dev/null)" = "$programs $apart $terragrunts $apple" ] && exit
if ! conda=$(command -v micromamba || command -v mamba || command -v conda); then
  echo "NOT INSTALLED: $programs $apart (that needs micromamba, mamba or conda)" >&2
  exit
fi
rm -rf "$tools"
# shellcheck disable=SC2086
"$conda" create --yes --quiet --override-channels --channel conda-forge --prefix "$tools" $programs
# shellcheck disable=SC2086
"$conda" create --yes --quiet --override-channels --channel conda-forge --prefix "$tools/apart" --no-deps $apart
ln -s ../apart/bin/gitea "$tools/bin/gitea"
for version in $terragrunts; do
  "$conda" create --yes --quiet --override-channels --channel conda-forge --prefix "$tools/$version" --no-deps "terragrunt=$version"
  ln -s "../$version/bin/terragrunt" "$tools/bin/terragrunt-$version"
done
if [ "$(uname -s)" = Linux ]; then
  # shellcheck disable=SC2086
  "$conda" create --yes --quiet --override-channels --channel conda-forge --prefix "$tools/apple" --no-deps $apple
fi
echo "$programs $apart $terragrunts $apple" >"$tools/ready"
