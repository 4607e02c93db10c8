#!/usr/bin/env bash
# The steps of a release. .github/workflows/release.yml runs them, and holds no logic of its own.
#
#   scripts/release.sh                   Makes target/dist for this machine: the binary, static on Linux, its checksum,
#                                        the man pages and shell completions. Packs them into target/archives.
#   scripts/release.sh check TAG         Fails unless TAG is v and the version of Cargo.toml, which the changelog has.
#   scripts/release.sh image REPOSITORY  Pushes an image of target/dist as REPOSITORY:VERSION-ARCH.
#   scripts/release.sh publish REPOSITORY
#                                        Joins those images as REPOSITORY:VERSION, and signs that. Makes a release on
#                                        GitHub of target/archives, with signed checksums.
set -euo pipefail
cd "$(dirname "$0")/.."

version=$(sed -n 's/^version = "\(.*\)"$/\1/p' Cargo.toml)
platforms=(linux_amd64 linux_arm64 darwin_amd64 darwin_arm64)

fail() {
  echo "error: $1" >&2
  exit 2
}

# Prints this machine's platform by Go's names, as Terraform's own downloads have them.
platform() {
  uname -sm | tr '[:upper:] ' '[:lower:]_' | sed 's/x86_64/amd64/; s/aarch64/arm64/'
}

checksums() {
  if command -v sha256sum > /dev/null; then sha256sum "$@"; else shasum -a 256 "$@"; fi
}

# Prints the changelog's section for this version.
notes() {
  awk -v heading="## $version" '/^## / { is_ours = ($0 == heading); next } is_ours' CHANGELOG.md
}

# Shows that a static binary starts, and resolves host names, with no file beside it.
try_in_empty_root() {
  if ! unshare --map-root-user true; then
    echo "SKIPPED the run in an empty root: this machine has no user namespaces" >&2
    return
  fi
  local root=$PWD/target/static/root said
  mkdir -p "$root/etc"
  cp "$1" "$root/tfbake"
  unshare --map-root-user --root "$root" /tfbake --version
  # Nothing listens on the new network's loopback, so getting as far as connecting shows the lookup.
  echo "127.0.0.1 registry.test" > "$root/etc/hosts"
  said=$(env -i unshare --map-root-user --net --root "$root" /tfbake verify docker://registry.test/a:v1 --plain-http registry.test 2>&1) || true
  case $said in
    *"Network is unreachable"* | *"Connection refused"*) echo "It resolves host names with no library beside it" ;;
    *) fail "the binary did not resolve a host name: $said" ;;
  esac
}

binary() {
  local target flags="--remap-path-prefix=${CARGO_HOME:-$HOME/.cargo}=/cargo" dist=target/dist
  target=$(rustc --print host-tuple)
  if [[ $target == *-linux-* ]]; then flags="-C target-feature=+crt-static $flags"; fi
  # Naming the target keeps the flags away from build scripts and macros, which cannot be static.
  # Cargo keeps those in a folder named after the profile, so it gets a target folder of its own.
  RUSTFLAGS=$flags cargo build --profile dist --locked --target-dir target/static --target "$target"

  rm -rf "$dist"
  mkdir -p "$dist/completions" target/archives
  cp "target/static/$target/dist/tfbake" LICENSE-* "$dist"
  if [[ $target == *-linux-* ]]; then try_in_empty_root "$dist/tfbake"; fi
  "$dist/tfbake" man "$dist/man"
  for shell in bash fish zsh; do
    "$dist/tfbake" completions "$shell" > "$dist/completions/tfbake.$shell"
  done
  (cd "$dist" && checksums tfbake | tee tfbake.sha256)
  # macOS would add a file for each extended attribute.
  (cd "$dist" && COPYFILE_DISABLE=1 tar -czf "../archives/tfbake_${version}_$(platform).tar.gz" -- *)
}

check() {
  [ "$1" = "v$version" ] || fail "the tag is $1, and Cargo.toml has the version $version"
  [ -n "$(notes)" ] || fail "CHANGELOG.md has no section for $version"
}

# A registry takes no capital letter, which an owner's name on GitHub may have.
repository() {
  tr '[:upper:]' '[:lower:]' <<< "$1"
}

image() {
  local tag
  tag=$(repository "$1"):$version-$(platform | cut -d _ -f 2)
  docker build --file docker/Dockerfile --tag "$tag" target/dist
  docker run --rm --pull never --network none "$tag" tfbake --version
  docker push "$tag"
}

publish() {
  local name archives=() digest
  name=$(repository "$1")
  notes > target/notes.md
  cd target/archives
  for platform in "${platforms[@]}"; do
    archives+=("tfbake_${version}_$platform.tar.gz")
  done
  # This fails where an archive is missing, before anything is published.
  checksums "${archives[@]}" > SHA256SUMS
  cosign sign-blob --yes --bundle SHA256SUMS.sigstore.json SHA256SUMS

  docker buildx imagetools create --tag "$name:$version" "$name:$version-amd64" "$name:$version-arm64"
  digest=$(docker buildx imagetools inspect "$name:$version" --format '{{json .Manifest}}' | jq --raw-output .digest)
  cosign sign --yes "$name@$digest"
  printf '\nThe image is %s.\n' "$name:$version@$digest" >> ../notes.md
  gh release create "v$version" --verify-tag --title "tfbake $version" --notes-file ../notes.md \
    "${archives[@]}" SHA256SUMS SHA256SUMS.sigstore.json
}

case $#:${1:-} in
  0:) binary ;;
  2:check | 2:image | 2:publish) "$@" ;;
  *) fail "usage: scripts/release.sh [check TAG | image REPOSITORY | publish REPOSITORY]" ;;
esac
