# Copy to .gitlab-ci.yml. The paths and the base come from tfbake.toml.
# docs/ci.md lists the variables and settings that it needs, such as DOCKER_AUTH_CONFIG to pull the images.
variables:
  REPOSITORY: registry.example/contour/offline

default:
  image: registry.example/tools/tfbake:0.7.0

check:
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
  script:
    - tfbake check --locked --strict

release:
  rules:
    - if: $CI_PIPELINE_SOURCE == "push" && $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH
  resource_group: release
  # For --prove. It needs a privileged runner.
  services:
    - docker:dind
  variables:
    PUSH: "true"
    DOCKER_HOST: tcp://docker:2375
    DOCKER_TLS_CERTDIR: ""
  script:
    # The commit's tag never moves, so a registry's clean-up of untagged images cannot take the rollback.
    # --launcher sets launcher = true, which puts tfbake on the runner's PATH.
    - |
      tfbake build --locked --no-mirror --prove --launcher \
        --tag "$REPOSITORY:$CI_COMMIT_SHA" --tag "$REPOSITORY:current" > build.txt
      cat build.txt
      echo "RUNNER_IMAGE=$(tail -n 1 build.txt)"

upgrade:
  rules:
    - if: $CI_PIPELINE_SOURCE == "schedule"
  # For the versions of the base's tools.
  services:
    - docker:dind
  variables:
    DOCKER_HOST: tcp://docker:2375
    DOCKER_TLS_CERTDIR: ""
  script:
    - |
      cp tfbake.lock before.lock
      test -z "$(find . -name .terraform.lock.hcl)" || tfbake lock-units --upgrade
      TFBAKE_REGISTRY_HOST=${REPOSITORY%%/*} tfbake mirror --upgrade --upgrade-base
      tfbake diff before.lock tfbake.lock > upgrade.txt || test $? = 1
      cat upgrade.txt
      tfbake outdated || test $? = 1
    - |
      git diff --quiet && exit
      git -c user.name=CI -c user.email=ci@registry.example commit --all -m "Upgrade providers, modules and base" -m "$(cat upgrade.txt)"
      git push -o merge_request.create "$CI_SERVER_PROTOCOL://ci:$PUSH_TOKEN@${CI_PROJECT_URL#*://}.git" "HEAD:refs/heads/upgrade-$CI_PIPELINE_ID"

# In the closed network. Give each of your own jobs this image, and this line first.
inside:
  rules:
    - if: $CI_PIPELINE_SOURCE == "web"
  image:
    name: $RUNNER_IMAGE
    # GitLab would keep the base's, which in the official terraform and tofu images is the program itself.
    entrypoint: [""]
  script:
    - tfbake check --strict
