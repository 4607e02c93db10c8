# For teams that must build with Docker. `tfbake build` makes the same image without it.
#
#   tfbake mirror
#   docker build --platform linux/amd64 --build-arg BASE=registry.example/terraform/terragrunt:v9.11 \
#     --file docker/offline-runner/Dockerfile --tag registry.example/contour/offline:v9.11 provider-mirror
#
# The context is the mirror directory. The base must hold no mirror at this path, as the two would merge.
ARG BASE
FROM ${BASE}

COPY . /opt/terraform/provider-mirror/
# Not under /root, so that it also serves a base whose user is another. With no `direct` method,
# init never tries the network.
ARG CLI_CONFIG=/opt/terraform/terraformrc
RUN printf 'provider_installation {\n  filesystem_mirror {\n    path = "%s"\n  }\n}\n' \
      /opt/terraform/provider-mirror > "$CLI_CONFIG"
# By this link, init also finds the mirror where a platform names a CLI config of its own.
RUN ln -sfn provider-mirror /opt/terraform/plugins
ENV TF_CLI_CONFIG_FILE=$CLI_CONFIG CHECKPOINT_DISABLE=1 \
    XDG_DATA_DIRS=/opt:${XDG_DATA_DIRS:-/usr/local/share:/usr/share}
