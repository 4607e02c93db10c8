#!/usr/bin/env bash
# Makes target/dist: a static Linux binary to carry into a closed network, its checksum, the man
# pages and shell completions. Run it on Linux, on the architecture that it is for.
set -euo pipefail
cd "$(dirname "$0")/.."

target=$(rustc --print host-tuple)
case $target in
  *-linux-*) ;;
  *) echo "error: a release is built on Linux, and this is $target" >&2; exit 2 ;;
esac
# Naming the target keeps the flags away from build scripts and macros, which cannot be static.
# Cargo keeps those in a folder named after the profile, so it gets a target folder of its own.
RUSTFLAGS="-C target-feature=+crt-static --remap-path-prefix=${CARGO_HOME:-$HOME/.cargo}=/cargo" \
  cargo build --profile dist --locked --target-dir target/static --target "$target"

dist=$PWD/target/dist
rm -rf "$dist"
mkdir -p "$dist/completions"
cp "target/static/$target/dist/tfbake" LICENSE-* "$dist"
cd "$dist"
sha256sum tfbake > tfbake.sha256
./tfbake man man
for shell in bash fish zsh; do
  ./tfbake completions "$shell" > "completions/tfbake.$shell"
done

root=$(mktemp -d)
trap 'rm -rf "$root"' EXIT
cp tfbake "$root"
in_empty_root() { unshare --map-root-user --root "$root" /tfbake "$@"; }
if unshare --map-root-user true; then
  echo "In an empty root: $(in_empty_root --version)"
  # Nothing listens on the new network's loopback, so getting as far as connecting shows the lookup.
  mkdir "$root/etc"
  echo "127.0.0.1 registry.test" > "$root/etc/hosts"
  said=$(env -i unshare --map-root-user --net --root "$root" /tfbake verify docker://registry.test/a:v1 --plain-http registry.test 2>&1) || true
  case $said in
    *"Network is unreachable"* | *"Connection refused"*) echo "It resolves host names with no library beside it" ;;
    *) echo "error: the binary did not resolve a host name: $said" >&2; exit 1 ;;
  esac
else
  echo "SKIPPED the run in an empty root: this machine has no user namespaces" >&2
fi
cat tfbake.sha256
