# tfbake for CI jobs and as a launcher, with git for remote modules, CA roots, and Docker's client for --prove.
# In a clone, on any machine:
#
#   docker build --platform linux/amd64 --file docker/Dockerfile --tag registry.example/tools/tfbake:0.9.0 .
#
# With target/dist in place of the dot, it takes the binary that scripts/release.sh has made.
ARG RUST=rust:1.95-slim-trixie
ARG BASE=debian:trixie-slim

FROM ${RUST} AS binary
WORKDIR /source
COPY . .
RUN test -f tfbake || { scripts/release.sh && cp target/dist/tfbake .; }

FROM ${BASE}
RUN apt-get update \
 && apt-get install --yes --no-install-recommends ca-certificates curl docker-cli git openssh-client \
 && rm -rf /var/lib/apt/lists/*
COPY --from=binary /source/tfbake /usr/local/bin/tfbake
CMD ["tfbake", "--help"]
