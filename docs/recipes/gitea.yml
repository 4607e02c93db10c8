# Copy to .gitea/workflows/runner.yml. The paths and the base come from tfbake.toml.
# docs/ci.md lists the secrets, variables and settings that it needs.
name: runner

on:
  pull_request:
  push:
    branches: [main]
  schedule:
    - cron: "17 4 * * 1"
  workflow_dispatch:

env:
  TFBAKE_IMAGE: registry.example/tools/tfbake:0.7.0
  REPOSITORY: registry.example/contour/offline

defaults:
  run:
    shell: bash

jobs:
  check:
    if: github.event_name == 'pull_request'
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - name: Install
        env:
          PULL_USERNAME: ${{ secrets.PULL_USERNAME }}
          PULL_PASSWORD: ${{ secrets.PULL_PASSWORD }}
        run: |
          printf %s "$PULL_PASSWORD" | docker login --username "$PULL_USERNAME" --password-stdin "${TFBAKE_IMAGE%%/*}"
          docker run --rm "$TFBAKE_IMAGE" cat /usr/local/bin/tfbake | install /dev/stdin /usr/local/bin/tfbake
      - run: tfbake check --locked --strict

  release:
    if: github.event_name == 'push'
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - name: Install
        env:
          PULL_USERNAME: ${{ secrets.PULL_USERNAME }}
          PULL_PASSWORD: ${{ secrets.PULL_PASSWORD }}
        run: |
          printf %s "$PULL_PASSWORD" | docker login --username "$PULL_USERNAME" --password-stdin "${TFBAKE_IMAGE%%/*}"
          docker run --rm "$TFBAKE_IMAGE" cat /usr/local/bin/tfbake | install /dev/stdin /usr/local/bin/tfbake
      # The commit's tag never moves, so a registry's clean-up of untagged images cannot take the rollback.
      # --launcher sets launcher = true, which puts tfbake on the runner's PATH.
      - env:
          PUSH: "true"
          TFBAKE_REGISTRY_USERNAME: ${{ secrets.REGISTRY_USERNAME }}
          TFBAKE_REGISTRY_PASSWORD: ${{ secrets.REGISTRY_PASSWORD }}
        run: |
          tfbake build --locked --no-mirror --prove --launcher \
            --tag "$REPOSITORY:$GITHUB_SHA" --tag "$REPOSITORY:current" | tee build.txt
          echo "RUNNER_IMAGE=$(tail -n 1 build.txt)" | tee -a "$GITHUB_STEP_SUMMARY"

  upgrade:
    if: github.event_name == 'schedule'
    runs-on: ubuntu-latest
    steps:
      # The job's own token may not push to refs/for/.
      - uses: actions/checkout@v4
        with:
          token: ${{ secrets.PUSH_TOKEN }}
      - name: Install
        env:
          PULL_USERNAME: ${{ secrets.PULL_USERNAME }}
          PULL_PASSWORD: ${{ secrets.PULL_PASSWORD }}
        run: |
          printf %s "$PULL_PASSWORD" | docker login --username "$PULL_USERNAME" --password-stdin "${TFBAKE_IMAGE%%/*}"
          docker run --rm "$TFBAKE_IMAGE" cat /usr/local/bin/tfbake | install /dev/stdin /usr/local/bin/tfbake
      - env:
          TFBAKE_REGISTRY_USERNAME: ${{ secrets.REGISTRY_USERNAME }}
          TFBAKE_REGISTRY_PASSWORD: ${{ secrets.REGISTRY_PASSWORD }}
        run: |
          cp tfbake.lock before.lock
          test -z "$(find . -name .terraform.lock.hcl)" || tfbake lock-units --upgrade
          TFBAKE_REGISTRY_HOST=${REPOSITORY%%/*} tfbake mirror --upgrade --upgrade-base
          tfbake diff before.lock tfbake.lock | tee upgrade.txt || test $? = 1
          tfbake outdated || test $? = 1
      # Gitea opens a pull request for a push to refs/for/BRANCH.
      - name: Open a pull request
        run: |
          git diff --quiet && exit
          git -c user.name=CI -c user.email=ci@registry.example commit --all -m "Upgrade providers, modules and base" -m "$(cat upgrade.txt)"
          git push origin HEAD:refs/for/main -o "topic=upgrade-$GITHUB_RUN_ID"

  # In the closed network. Put this step first in each of your own jobs.
  inside:
    if: github.event_name == 'workflow_dispatch'
    runs-on: self-hosted
    container:
      image: ${{ vars.RUNNER_IMAGE }}
      credentials:
        username: ${{ secrets.SITE_USERNAME }}
        password: ${{ secrets.SITE_PASSWORD }}
    steps:
      # This action needs node in the image, and a copy of it on your own Gitea.
      - uses: actions/checkout@v4
      - shell: sh
        run: tfbake check --strict
