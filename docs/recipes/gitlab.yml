# Copy to .gitlab-ci.yml, and replace registry.example. docs/guides/ci.md lists the variables.
variables:
  REPOSITORY: registry.example/contour/offline
  TFBAKE_REGISTRY_HOST: registry.example

default:
  image: registry.example/tools/tfbake:0.9.0
  # Logs git in to this server, also for private modules with an ssh source.
  before_script:
    - |
      git config --global "credential.$CI_SERVER_URL.helper" '!f() { echo username=ci; echo "password=$GIT_TOKEN"; }; f'
      git config --global --add "url.$CI_SERVER_URL/.insteadOf" "git@$CI_SERVER_HOST:"
      git config --global --add "url.$CI_SERVER_URL/.insteadOf" "ssh://git@$CI_SERVER_HOST/"
      git config --global user.name CI
      git config --global user.email ci@example.org
      # The runner gives the project's plain URL the job's own token, which may not push.
      origin=$CI_SERVER_PROTOCOL://ci:$GIT_TOKEN@${CI_PROJECT_URL#*://}.git

# For --prove, and for the versions of the base's tools. It needs a privileged runner.
.docker:
  services:
    - docker:dind
  variables:
    DOCKER_HOST: tcp://docker:2375
    DOCKER_TLS_CERTDIR: ""

check:
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
  script:
    - tfbake check --locked --strict

lock:
  rules:
    - if: $CI_MERGE_REQUEST_SOURCE_BRANCH_NAME =~ /^(renovate|dependabot)[\/-]/
  script:
    - |
      branch=refs/heads/$CI_MERGE_REQUEST_SOURCE_BRANCH_NAME
      git fetch "$origin" "$branch"
      git checkout --quiet FETCH_HEAD
      tfbake lock
      git diff --quiet && exit
      git commit --all -m "Update tfbake.lock"
      git push "$origin" "HEAD:$branch"

release:
  extends: .docker
  rules:
    - if: $CI_PIPELINE_SOURCE == "push" && $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH
  resource_group: release
  script:
    - |
      tfbake build --push --locked --no-mirror --prove --launcher \
        --tag "$REPOSITORY:$CI_COMMIT_SHA" --tag "$REPOSITORY:current" > build.txt
      cat build.txt
      echo "RUNNER_IMAGE=$(tail -n 1 build.txt)"

upgrade:
  extends: .docker
  rules:
    - if: $CI_PIPELINE_SOURCE == "schedule"
  script:
    - |
      cp tfbake.lock before.lock
      test -z "$(find . -name .terraform.lock.hcl)" || tfbake lock-units --upgrade
      tfbake lock --upgrade --upgrade-base
      tfbake outdated || test $? = 1
      git diff --quiet && exit
      tfbake diff before.lock tfbake.lock > upgrade.txt || test $? = 1
      git commit --all -m "Upgrade providers, modules and base" -m "$(cat upgrade.txt)"
      # One branch has every upgrade, so an open merge request is updated.
      git push --force -o merge_request.create "$origin" HEAD:refs/heads/tfbake-upgrade

# In the closed network. Give each of your own jobs this image, and this line first.
inside:
  rules:
    - if: $CI_PIPELINE_SOURCE == "web"
  image:
    name: $RUNNER_IMAGE
    # GitLab would keep the base's, which in the official terraform and tofu images is the program itself.
    entrypoint: [""]
  before_script: []
  script:
    - tfbake check --strict
