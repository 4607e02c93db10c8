#!/usr/bin/env bash
# Does the main job on versions/contour, against a stand-in registry on loopback.
# It needs only Rust, and leaves its results in target/demo.
set -euo pipefail
cd "$(dirname "$0")/.."

echo "Building tfbake; the first time takes a few minutes." >&2
cargo build --quiet --locked --target-dir target --bin tfbake --example provider-registry
built=$PWD/target/debug
demo=$PWD/target/demo
rm -rf "$demo"
mkdir -p "$demo/registry"
cp -R versions/contour "$demo/contour"
mkdir "$demo/contour/network"
cat >"$demo/contour/network/main.tf" <<'END'
module "network" {
  source  = "acme/network/any"
  version = "~> 1.0"
}
END

"$built/examples/provider-registry" "$demo/registry" \
  hashicorp/kubernetes@2.38.0 hashicorp/vault@4.8.0 hashicorp/random@3.7.2 hashicorp/tls@4.1.0 \
  mongey/kafka@0.8.3 cyrilgdn/postgresql@1.25.0 cyrilgdn/rabbitmq@1.8.0 aminueza/minio@3.8.0 \
  acme/network/any@1.4.0 terraform@1.9.8 &
registry=$!
trap 'kill "$registry"' EXIT
until [ -e "$demo/registry/cli.tfrc" ]; do
  kill -0 "$registry"
  sleep 0.1
done

cat >>"$demo/contour/tfbake.toml" <<END

[[tool]]
name = "terraform"
version = "~> 1.9"
mirror = "https://$(cat "$demo/registry/host")/files/terraform/"
key = "../registry/publisher.asc"
END

# With none of the caller's variables, such as PUSH or a proxy.
tfbake() {
  printf '\n$ tfbake %s\n' "$*"
  env -i TERM="${TERM:-}" HOME="$demo" TF_CLI_CONFIG_FILE="$demo/registry/cli.tfrc" \
    SSL_CERT_FILE="$demo/registry/ca.pem" TFBAKE_CACHE_DIR="$demo/cache" "$built/tfbake" "$@"
}
cd "$demo/contour"
tfbake scan
tfbake build --base scratch
tfbake verify runner.tar
tfbake check --against runner.tar

cat <<'END'

The mirror, tfbake.lock and runner.tar are in target/demo/contour. The providers, the module and
terraform in them are stand-ins, signed with a throwaway key. They only show the steps.

Next, install tfbake with `cargo install --locked --path .`, and follow docs/tutorial.md.
END
