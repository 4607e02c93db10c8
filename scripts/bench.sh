#!/usr/bin/env bash
# Compares tfbake with `terraform providers mirror` + tar + crane, and with Docker, all on loopback.
# For linux/amd64, with micromamba, GNU time and about 15 GB of disk. docs/performance.md has the method.
#
#   scripts/bench.sh [cold | slow | unchanged | docker | init | scan | scale]...
set -euo pipefail
cd "$(dirname "$0")/.."

scripts/install-tools.sh
tools=$PWD/target/tools
if [ ! -d "$tools/bench" ]; then
  micromamba create --yes --quiet --override-channels --channel conda-forge --prefix "$tools/bench" --no-deps \
    terraform-provider-{kubernetes,vault,random,tls,postgresql,null,local,helm}
fi
cargo build --quiet --release --locked --target-dir target --bin tfbake --example provider-registry
export PATH=$PWD/target/release:$PWD/target/release/examples:$tools/bin:$PATH
dockerfile=$PWD/docker/offline-runner/Dockerfile

work=$(mktemp -d)
servers=()
trap 'kill "${servers[@]}"; rm -rf "$work"' EXIT
cd "$work"
unset "${!TF_@}" "${!TFBAKE_@}" PUSH
export HOME=$work TFBAKE_CACHE_DIR=$work/cache SSL_CERT_FILE=$work/upstream/ca.pem \
  TF_CLI_CONFIG_FILE=$work/upstream/cli.tfrc CHECKPOINT_DISABLE=1 NO_PROXY=localhost

parts=" ${*:-cold slow unchanged docker init scan scale} "
wants() { [[ $parts == *" $1 "* ]]; }
binary() { find "$tools/bench" -type f -path "*/linux_amd64/terraform-provider-$1_*"; }

# Writes FOLDER/main.tf for each NAMESPACE/TYPE@VERSION=BINARY that follows.
require() {
  mkdir -p "$1"
  {
    printf 'terraform {\n  required_providers {\n'
    for release in "${@:2}"; do
      address=${release%%@*}
      printf '    %s = { source = "%s" }\n' "${address/\//-}" "$address"
    done
    printf '  }\n}\n'
  } > "$1/main.tf"
}

eight=() eighty=() huge=()
for name in kubernetes vault random tls postgresql null local helm; do
  eight+=("bench/$name@1.0.0=$(binary "$name")")
  if wants scale; then
    for copy in {0..9}; do eighty+=("copy$copy/$name@1.1.$copy=$(binary "$name")"); done
  fi
done
if wants scale; then
  while [ "$(stat -c %s huge.bin 2>/dev/null || echo 0)" -lt 1000000000 ]; do cat "$(binary helm)" >> huge.bin; done
  huge=("bench/huge@1.0.0=$work/huge.bin")
fi
require eight "${eight[@]}"
require eighty "${eighty[@]}"
require huge "${huge[@]}"
provider-registry upstream "${eight[@]}" "${eighty[@]}" "${huge[@]}" &
servers+=($!)
until [ -e upstream/cli.tfrc ]; do kill -0 "${servers[0]}"; sleep 0.2; done

registry=localhost:${BENCH_PORT:-15000}
cat > registry.yml <<END
version: 0.1
storage: {filesystem: {rootdirectory: $work/registry}}
http: {addr: "127.0.0.1:${registry#*:}", tls: {certificate: upstream/tls.pem, key: upstream/tls.key}}
END
docker-registry serve registry.yml > registry.log 2>&1 &
servers+=($!)
until grep -q "listening on" registry.log; do kill -0 "${servers[1]}"; sleep 0.2; done

base=$registry/terraform/base:v1
mkdir -p root/bin
cp "$(command -v busybox)" root/bin/sh
cp "$tools/bin/terraform" root/bin/
tar -C root -cf base.tar bin
crane append --new_layer base.tar --new_tag "$base" > /dev/null 2>&1
crane mutate "$base" --set-platform linux/amd64 > /dev/null 2>&1

# Prints the command's seconds and peak KiB.
measure() {
  local began=$EPOCHREALTIME
  command time -f %M -o peak "$@" > output.log 2>&1 || { cat output.log >&2; exit 1; }
  awk -v began="$began" -v ended="$EPOCHREALTIME" '{ printf "%.3f %d\n", ended - began, $1 }' peak
}
median() { sort -n | awk '{ seconds[NR] = $1; if ($2 > peak) peak = $2 } END { print seconds[int((NR + 1) / 2)], peak }'; }
forget() { rm -rf cache provider-mirror tfbake.lock stage layer.tar; }

ours() { measure tfbake build "${2:-eight}" --base "$base" --tag "$registry/ours-$1:v1" --push "${@:3}"; }
mirror="terraform -chdir=eight providers mirror -platform=linux_amd64 ../stage/opt/terraform/provider-mirror"
with_crane() {
  measure sh -ec "$mirror; tar -C stage -cf layer.tar opt; crane mutate $base --append layer.tar --tag $registry/peer-$1:v1"
}
with_docker() {
  local tag=$registry/docker-$1:v1
  measure sh -ec "$mirror
    docker build --no-cache --build-arg BASE=$base --file '$dockerfile' --tag $tag stage/opt/terraform/provider-mirror
    docker push $tag"
  docker rmi "$tag" > /dev/null
}

# NAME PEER cold|warm: five rounds side by side. A cold round pushes to new repositories.
race() {
  local name=$1 round suffix=$1
  if [ "$3" = warm ]; then "$2" "$name" > /dev/null; ours "$name" > /dev/null; fi
  for round in 1 2 3 4 5; do
    if [ "$3" = cold ]; then forget; suffix=$name$round; fi
    "$2" "$suffix" >> "$name.peer"
    ours "$suffix" >> "$name.ours"
  done
  echo "$(median < "$name.ours") $(median < "$name.peer")" |
    awk -v name="$name" '{ printf "%-28s %7.3f s %4d MiB   peer %6.2f s   %.1fx\n", name, $1, $2 / 1024, $3, $3 / $1 }'
}
report() { median | awk -v name="$1" '{ printf "%-28s %7.3f s %4d MiB\n", name, $1, $2 / 1024 }'; }

echo "$(nproc) cores of$(grep -m 1 'model name' /proc/cpuinfo | cut -d : -f 2); eight providers in $(du -cm upstream/packages/bench/[!h]* upstream/packages/bench/helm | tail -n 1 | cut -f 1) MiB"
if wants cold; then race cold with_crane cold; fi
if wants slow; then touch upstream/slow; race slow with_crane cold; rm upstream/slow; fi
if wants unchanged; then race unchanged with_crane warm; fi
if wants docker && docker info > /dev/null 2>&1; then
  tfbake copy "docker://$base" base-image.tar > /dev/null 2>&1
  docker load --input base-image.tar > /dev/null
  race docker with_docker cold
  docker rmi "$base" > /dev/null
elif wants docker; then
  echo "SKIPPED docker: no engine answers"
fi

if wants init; then
  for layout in packed unpacked; do
    for round in 1 2 3; do forget; ours "$layout$round" eight --layout "$layout"; done | report "cold build, $layout"
    for round in 1 2 3; do
      rm -rf unit
      require unit "${eight[@]}"
      TF_CLI_CONFIG_FILE=$work/.terraformrc measure terraform -chdir=unit init
    done | report "init, $layout"
    echo "  $(du -sk unit/.terraform | cut -f 1) KiB a unit"
  done
fi

if wants scan; then
  for count in 500 5000; do
    mkdir -p "r$count/modules/app"
    echo 'resource "random_id" "a" {}' > "r$count/modules/app/main.tf"
    printf 'generate "v" {\n  path = "v.tf"\n  if_exists = "overwrite"\n  contents = <<EOT\n%s\nEOT\n}\n' \
      "$(sed 's/" }/", version = "~> 1.0" }/' eight/main.tf)" > "r$count/root.hcl"
    for ((unit = 0; unit < count; unit++)); do
      folder=r$count/env$((unit / 50))/u$unit
      mkdir -p "$folder"
      printf 'include "root" {\n  path = find_in_parent_folders("root.hcl")\n}\nterraform {\n  source = "../../modules//app"\n}\n' > "$folder/terragrunt.hcl"
    done
    for round in 1 2 3 4 5; do measure tfbake scan "r$count" --json; done | report "scan, $count units"
  done
  for count in 1000 4000; do
    mkdir -p "s$count/catalog/app" "i$count"
    cp r500/root.hcl "s$count/catalog/app/terragrunt.hcl"
    for ((stack = 0; stack < count; stack++)); do
      mkdir "s$count/s$stack"
      printf 'unit "a" {\n  source = "../catalog/app"\n  path = "a"\n}\n' > "s$count/s$stack/terragrunt.stack.hcl"
    done
    for round in 1 2 3 4 5; do measure tfbake scan "s$count" --json; done | report "scan, $count stacks"
    seq $((count * 10)) | sed 's/.*/import {\n  to = tls_a.b&\n  id = "x"\n}\nresource "tls_a" "b&" {}/' > "i$count/main.tf"
    for round in 1 2 3 4 5; do measure tfbake scan "i$count" --json; done | report "scan, $((count * 10)) imports"
  done
fi

if wants scale; then
  for set in eighty huge; do
    for layout in packed unpacked; do
      forget
      ours "$set-$layout" "$set" --layout "$layout" | report "cold build, $set, $layout"
    done
    echo "  $(du -cm cache/*/packages | tail -n 1 | cut -f 1) MiB of zips"
  done
fi
