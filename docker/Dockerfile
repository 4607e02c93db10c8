# tfbake for CI jobs, with git for remote modules, CA roots, and Docker's client for --prove.
#
#   scripts/release.sh
#   docker build --file docker/Dockerfile --tag registry.example/tools/tfbake:0.7.0 target/dist
ARG BASE=debian:trixie-slim
FROM ${BASE}

RUN apt-get update \
 && apt-get install --yes --no-install-recommends ca-certificates docker-cli git openssh-client \
 && rm -rf /var/lib/apt/lists/*
COPY tfbake /usr/local/bin/tfbake
CMD ["tfbake", "--help"]
