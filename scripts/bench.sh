#!/usr/bin/env bash
# Compares tfbake with `terraform providers mirror` + tar + crane, with Docker and with skopeo, all on loopback.
# For linux/amd64, with micromamba, GNU time and about 15 GB of disk. docs/reference/performance.md has the method.
#
#   scripts/bench.sh [release | empty | cold | slow | unchanged | docker | modules | monorepo | copy | init | scan | directory | scale]...
#
# It measures the static binary of scripts/release.sh, or the one that BENCH_TFBAKE names.
# With BENCH_OTHER naming another tfbake, each scan is timed with that one too.
set -euo pipefail
cd "$(dirname "$0")/.."

scripts/install-tools.sh
tools=$PWD/target/tools
if [ ! -d "$tools/bench" ]; then
  micromamba create --yes --quiet --override-channels --channel conda-forge --prefix "$tools/bench" --no-deps \
    terraform-provider-{kubernetes,vault,random,tls,postgresql,null,local,helm}
fi
if [ -z "${BENCH_TFBAKE:-}" ]; then scripts/release.sh > /dev/null; fi
cargo build --quiet --release --locked --example provider-registry
install -D "${BENCH_TFBAKE:-target/dist/tfbake}" target/bench/tfbake
export PATH=$PWD/target/bench:$PWD/target/release/examples:$tools/bin:$PATH
dockerfile=$PWD/docker/offline-runner/Dockerfile

work=$(mktemp -d)
servers=()
trap 'kill "${servers[@]}"; rm -rf "$work"' EXIT
cd "$work"
unset "${!TF_@}" "${!TFBAKE_@}" PUSH
export HOME=$work TFBAKE_CACHE_DIR=$work/cache SSL_CERT_FILE=$work/upstream/ca.pem \
  TF_CLI_CONFIG_FILE=$work/upstream/cli.tfrc CHECKPOINT_DISABLE=1 NO_PROXY=localhost

parts=" ${*:-release empty cold slow unchanged docker modules monorepo copy init scan directory scale} "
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
modules=()
mkdir modules
for number in {1..40}; do
  modules+=("bench/m$number/any@1.0.0")
  printf 'module "m%s" {\n  source = "bench/m%s/any"\n}\n' "$number" "$number" >> modules/main.tf
done
require eight "${eight[@]}"
require eighty "${eighty[@]}"
require huge "${huge[@]}"
provider-registry upstream "${eight[@]}" "${eighty[@]}" "${huge[@]}" "${modules[@]}" "bench/tls@0.9.0=$(binary random)" bench/m1/any@0.9.0 &
servers+=($!)
until [ -e upstream/cli.tfrc ]; do kill -0 "${servers[0]}"; sleep 0.2; done

# PORT
start_registry() {
  cat > "registry$1.yml" <<END
version: 0.1
storage: {filesystem: {rootdirectory: $work/registry$1}}
http: {addr: "127.0.0.1:$1", tls: {certificate: upstream/tls.pem, key: upstream/tls.key}}
END
  docker-registry serve "registry$1.yml" > "registry$1.log" 2>&1 &
  servers+=($!)
  until grep -qs "listening on" "registry$1.log"; do kill -0 "${servers[-1]}"; sleep 0.2; done
}
port=${BENCH_PORT:-15000}
registry=localhost:$port
start_registry "$port"

base=$registry/terraform/base:v1
mkdir -p root/bin
cp "$(command -v busybox)" "$tools/bin/terraform" root/bin/
for applet in sh cat cp ls mkdir rm; do ln -s busybox "root/bin/$applet"; done
install -D /lib64/ld-linux-x86-64.so.2 root/lib64/ld-linux-x86-64.so.2
install -d -m 1777 root/tmp
tar -C root -cf base.tar bin lib64 tmp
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

# Of the times in NAME.ours and NAME.peer.
compare() {
  echo "$(median < "$1.ours") $(median < "$1.peer")" |
    awk -v name="$1" '{ printf "%-28s %7.3f s %4d MiB   peer %6.2f s   %.1fx\n", name, $1, $2 / 1024, $3, $3 / $1 }'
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
  compare "$name"
}
report() { median | awk -v name="$1" '{ printf "%-28s %7.3f s %4d MiB\n", name, $1, $2 / 1024 }'; }

echo "$(nproc) cores of$(grep -m 1 'model name' /proc/cpuinfo | cut -d : -f 2); eight providers in $(du -cm upstream/packages/bench/[!h]*/1.0.0 upstream/packages/bench/helm | tail -n 1 | cut -f 1) MiB"
if wants release; then
  forget
  printf "paths = ['live']\n[image]\nbase = '%s'\nadd = ['upstream/ca.pem:/etc/site.pem']\n" "$base" > tfbake.toml
  mkdir live
  cp eight/main.tf live
  head -n 15 modules/main.tf | sed 's|"bench/m1/any"|&\n  version = "0.9.0"|' > live/modules.tf
  release() { measure tfbake build --push --locked --no-mirror --tag "$registry/ours-$1:v1" "${@:2}"; }
  measure tfbake lock > /dev/null
  release last > /dev/null
  sed -i s/0.9.0/1.0.0/ live/modules.tf
  measure tfbake lock > /dev/null
  # NAME [FLAG]...: a release on an empty runner, to a tag that names the last one.
  next_release() {
    crane copy "$registry/ours-last:v1" "$registry/ours-$1:v1" 2> /dev/null
    rm -rf cache
    release "$@"
  }
  for round in 1 2 3 4 5; do
    rm -rf stage layer.tar
    with_crane "release$round" >> release.peer
    next_release "release$round" >> release.ours
  done
  compare release
  if docker info > /dev/null 2>&1; then
    for round in 1 2 3; do next_release "proved$round" --prove; done | report "release, with --prove"
  else
    echo "SKIPPED release with --prove: no engine answers"
  fi
  sed -i 's|"bench/tls"|&, version = "0.9.0"|' live/main.tf
  cp tfbake.lock last.lock
  for round in 1 2 3 4 5; do cp last.lock tfbake.lock; rm -rf cache; measure tfbake lock; done | report "lock, one provider changed"
  rm tfbake.toml
fi
if wants empty; then
  forget
  mkdir earlier
  sed 's|"bench/tls"|&, version = "0.9.0"|' eight/main.tf > earlier/main.tf
  ours earlier earlier > /dev/null
  measure tfbake mirror eight --upgrade > /dev/null
  for round in 1 2 3 4 5; do
    crane copy "$registry/ours-earlier:v1" "$registry/ours-empty$round:v1" 2> /dev/null
    rm -rf cache provider-mirror stage layer.tar
    with_crane "empty$round" >> empty.peer
    ours "empty$round" eight --locked --no-mirror >> empty.ours
  done
  compare empty
  for round in 1 2 3 4 5; do rm -rf cache; ours empty1 eight --locked --no-mirror; done | report "empty, nothing changed"
  for round in 1 2 3; do rm -rf cache provider-mirror; ours "locked$round" eight --locked; done | report "cold, with a lock"
fi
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

if wants modules; then
  touch upstream/slow
  for round in 1 2 3; do
    forget
    rm -rf modules/.terraform
    measure terraform -chdir=modules get >> modules.peer
    measure tfbake mirror modules --modules bake >> modules.ours
  done
  rm upstream/slow
  compare modules
fi

if wants monorepo; then
  repository=$work/git/net.git
  in_repository() { git -C "$repository" -c user.name=Bench -c user.email=bench@example.org "$@"; }
  mkdir -p "$repository"/{vpc,assets}
  in_repository init --quiet
  head -c 100M /dev/urandom > "$repository/assets/video.bin"
  head -c 400M /dev/urandom | split --bytes 1M - "$repository/assets/picture-"
  head -c 1M /dev/urandom > "$repository/vpc/lambda.zip"
  for ref in {1..30}; do
    printf 'output "ref" {\n  value = %s\n}\n' "$ref" > "$repository/vpc/main.tf"
    in_repository add .
    in_repository commit --quiet --message "$ref"
    in_repository tag "v$ref"
    mkdir -p "monorepo/u$ref"
    printf 'module "m" {\n  source = "git::git://localhost:%s/net.git//vpc?ref=v%s"\n}\n' $((port + 11)) "$ref" > "monorepo/u$ref/main.tf"
  done
  in_repository gc --quiet
  # The server's memory is not the run's.
  "$(git --exec-path)/git-daemon" --export-all --base-path="$work/git" --listen=127.0.0.1 --port=$((port + 11)) &
  servers+=($!)
  until git ls-remote "git://localhost:$((port + 11))/net.git" > /dev/null 2>&1; do kill -0 "${servers[-1]}"; sleep 0.2; done
  for round in 1 2 3; do forget; measure tfbake mirror monorepo; done | report "monorepo, cold"
  echo "  mirror $(du -sm provider-mirror | cut -f 1) MiB, cache $(du -sm cache | cut -f 1) MiB"
  for round in 1 2 3; do
    rm -rf monorepo/u{1,2}/.terraform
    measure terraform -chdir=monorepo/u1 get >> "get from monorepo.peer"
    measure tfbake exec -- terraform -chdir=monorepo/u2 get >> "get from monorepo.ours"
  done
  compare "get from monorepo"
  echo "  $(du -sm monorepo/u2/.terraform | cut -f 1) MiB a unit, and $(du -sm monorepo/u1/.terraform | cut -f 1) MiB online"
  rm -rf git monorepo/u1/.terraform
fi

if wants copy; then
  forget
  ours copied > /dev/null
  image=docker://$registry/ours-copied:v1
  skopeo=(skopeo --insecure-policy copy --quiet)
  for round in 1 2 3 4 5; do
    rm -rf ours.tar peer.tar read
    measure "${skopeo[@]}" "$image" oci-archive:peer.tar >> export.peer
    measure tfbake copy "$image" ours.tar >> export.ours
    # Each import gets an empty registry, as skopeo would mount the blobs that it has seen in one.
    start_registry $((port + round))
    measure "${skopeo[@]}" oci-archive:peer.tar "docker://localhost:$((port + round))/peer:v1" >> import.peer
    start_registry $((port + 5 + round))
    measure tfbake copy ours.tar "docker://localhost:$((port + 5 + round))/ours:v1" >> import.ours
    measure "${skopeo[@]}" oci-archive:peer.tar dir:read >> verify.peer
    measure tfbake verify ours.tar >> verify.ours
  done
  for name in export import verify; do compare "$name"; done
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

# NAME FOLDER
scan() {
  for round in 1 2 3 4 5; do
    measure tfbake scan "$2" --json >> "$1.ours"
    if [ -n "${BENCH_OTHER:-}" ]; then measure "$BENCH_OTHER" scan "$2" --json >> "$1.peer"; fi
  done
  if [ -n "${BENCH_OTHER:-}" ]; then compare "$1"; else report "$1" < "$1.ours"; fi
}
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
    scan "scan, $count units" "r$count"
  done
  for count in 1000 4000; do
    mkdir -p "s$count/catalog/app" "i$count"
    cp r500/root.hcl "s$count/catalog/app/terragrunt.hcl"
    for ((stack = 0; stack < count; stack++)); do
      mkdir "s$count/s$stack"
      printf 'unit "a" {\n  source = "../catalog/app"\n  path = "a"\n}\n' > "s$count/s$stack/terragrunt.stack.hcl"
    done
    scan "scan, $count stacks" "s$count"
    seq $((count * 10)) | sed 's/.*/import {\n  to = tls_a.b&\n  id = "x"\n}\nresource "tls_a" "b&" {}/' > "i$count/main.tf"
    scan "scan, $((count * 10)) imports" "i$count"
  done
fi

if wants directory; then
  printf 'provider_installation {\n  filesystem_mirror {\n    path = "%s"\n  }\n}\n' "$work/from" > from.tfrc
  for count in 200 800; do
    for ((number = 0; number < count; number++)); do
      install -D /dev/null "from/registry.terraform.io/many/p$number/1.0.0/linux_amd64/terraform-provider-p$number"
      require "d$count/u$number" "many/p$number@1.0.0"
    done
    for round in 1 2 3; do
      forget
      TF_CLI_CONFIG_FILE=$work/from.tfrc measure tfbake mirror "d$count"
    done | report "directory, $count packages"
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
