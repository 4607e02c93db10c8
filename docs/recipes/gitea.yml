# Copy to .gitea/workflows/runner.yml, and replace registry.example. docs/guides/ci.md lists the secrets and variables.
name: runner

on:
  pull_request:
  push:
    branches: [main]
  schedule:
    - cron: "17 4 * * 1"
  workflow_dispatch:

env:
  REPOSITORY: registry.example/contour/offline
  TFBAKE_REGISTRY_HOST: registry.example
  TFBAKE_REGISTRY_USERNAME: ${{ vars.REGISTRY_USERNAME }}
  TFBAKE_REGISTRY_PASSWORD: ${{ secrets.REGISTRY_PASSWORD }}
  GIT_TOKEN: ${{ secrets.GIT_TOKEN }}
  # Logs git in to this server, also for private modules with an ssh source, and fetches the commit.
  CHECKOUT: |
    host=${GITHUB_SERVER_URL#*://} && host=${host%%[:/]*}
    git config --global "credential.$GITHUB_SERVER_URL.helper" '!f() { echo username=ci; echo "password=$GIT_TOKEN"; }; f'
    git config --global --add "url.$GITHUB_SERVER_URL/.insteadOf" "git@$host:"
    git config --global --add "url.$GITHUB_SERVER_URL/.insteadOf" "ssh://git@$host/"
    git config --global user.name CI
    git config --global user.email ci@example.org
    git config --global safe.directory "$PWD"
    git init --quiet
    git config remote.origin.url "$GITHUB_SERVER_URL/$GITHUB_REPOSITORY"
    git fetch --depth 1 origin "$1"
    git checkout --quiet --force FETCH_HEAD

defaults:
  run:
    shell: bash

jobs:
  check:
    if: github.event_name == 'pull_request'
    runs-on: ubuntu-latest
    container:
      image: registry.example/tools/tfbake:0.9.0
      credentials: { username: "${{ vars.REGISTRY_USERNAME }}", password: "${{ secrets.REGISTRY_PASSWORD }}" }
    steps:
      - run: bash -ec "$CHECKOUT" checkout "$GITHUB_SHA"
      - run: tfbake check --locked --strict

  lock:
    if: startsWith(github.head_ref, 'renovate/') || startsWith(github.head_ref, 'dependabot/')
    runs-on: ubuntu-latest
    container:
      image: registry.example/tools/tfbake:0.9.0
      credentials: { username: "${{ vars.REGISTRY_USERNAME }}", password: "${{ secrets.REGISTRY_PASSWORD }}" }
    steps:
      - run: bash -ec "$CHECKOUT" checkout "refs/heads/$GITHUB_HEAD_REF"
      - run: |
          tfbake lock
          git diff --quiet && exit
          git commit --all -m "Update tfbake.lock" -m "[dependabot skip]"
          git push origin "HEAD:refs/heads/$GITHUB_HEAD_REF"

  release:
    if: github.event_name == 'push'
    runs-on: ubuntu-latest
    concurrency: release
    container:
      image: registry.example/tools/tfbake:0.9.0
      credentials: { username: "${{ vars.REGISTRY_USERNAME }}", password: "${{ secrets.REGISTRY_PASSWORD }}" }
    steps:
      - run: bash -ec "$CHECKOUT" checkout "$GITHUB_SHA"
      - run: |
          tfbake build --push --locked --no-mirror --prove --launcher \
            --tag "$REPOSITORY:$GITHUB_SHA" --tag "$REPOSITORY:current" | tee build.txt
          echo "RUNNER_IMAGE=$(tail -n 1 build.txt)" | tee -a "$GITHUB_STEP_SUMMARY"
      # Gitea before 1.26 ignores `concurrency`, so a newer commit's release may have finished first.
      - run: |
          newest=$(git ls-remote origin "$GITHUB_REF" | cut -f 1)
          test "$newest" = "$GITHUB_SHA" || tfbake copy "docker://$REPOSITORY:$newest" "docker://$REPOSITORY:current" ||
            echo "current stays until $newest is released"

  upgrade:
    if: github.event_name == 'schedule'
    runs-on: ubuntu-latest
    container:
      image: registry.example/tools/tfbake:0.9.0
      credentials: { username: "${{ vars.REGISTRY_USERNAME }}", password: "${{ secrets.REGISTRY_PASSWORD }}" }
    steps:
      - run: bash -ec "$CHECKOUT" checkout "$GITHUB_SHA"
      - run: |
          test -z "$(find . -name .terraform.lock.hcl)" || tfbake lock-units --upgrade
          tfbake lock --upgrade --upgrade-base
          tfbake outdated || test $? = 1
          git diff --quiet && exit
          tfbake diff <(git show HEAD:./tfbake.lock) tfbake.lock | tee upgrade.txt || test $? = 1
          git commit --all -m "Upgrade providers, modules and base" -m "$(cat upgrade.txt)"
          # Gitea opens a pull request for this topic, or updates the one that is open.
          git push origin HEAD:refs/for/main -o topic=tfbake-upgrade -o force-push=true

  # In the closed network. Put its last step first in each of your own jobs.
  inside:
    if: github.event_name == 'workflow_dispatch'
    runs-on: self-hosted
    container:
      image: ${{ vars.RUNNER_IMAGE }}
      credentials: { username: "${{ vars.REGISTRY_USERNAME }}", password: "${{ secrets.REGISTRY_PASSWORD }}" }
    steps:
      # This action needs node in the image, and a copy of it on your own Gitea.
      - uses: actions/checkout@v4
      - shell: sh
        run: tfbake check --strict
