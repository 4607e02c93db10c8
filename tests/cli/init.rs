//! `init`, and the help that the program gives about itself.

use crate::support::{Lab, requiring};

const COMMANDS: &str = "init scan mirror build check exec lock-units outdated copy \
    verify diff sbom cache completions man";

#[test]
fn it_adopts_a_hand_kept_runner_and_shows_its_drift() {
    let lab = Lab::new();
    lab.write(
        "live/db/main.tf",
        requiring(&[("acme/widget", "~> 1.0"), ("hashicorp/tls", "~> 4.0")]),
    );
    let kept = |name: &str, text: &str| lab.write(&format!("docker/offline-runner/{name}"), text);
    kept("versions.tf", &requiring(&[("acme/widget", "1.0.0"), ("hashicorp/random", "3.5.1")]));
    kept(
        "Dockerfile",
        "ARG V=v9.11\r\nFROM registry.example/terragrunt:${V} AS mirror\r\nFROM mirror\r\n",
    );
    kept(
        "build.sh",
        "IMAGE=\"${IMAGE:-registry.example/offline:v9}\"\ndocker build -t \"$IMAGE\" .\n",
    );
    let said = lab.tfbake("init").ok().prints("Commit:").prints("Ignore:");
    assert!(
        said.stdout.ends_with("tfbake mirror --pin-from docker://registry.example/offline:v9\n")
    );
    said.prints("missing    registry.terraform.io/hashicorp/tls")
        .prints("unused     registry.terraform.io/hashicorp/random")
        .prints("different  registry.terraform.io/acme/widget");
    let settings = lab.read("tfbake.toml");
    assert!(
        settings.contains("paths = [\"live\"]")
            && settings.contains("\nbase = \"registry.example/terragrunt:v9.11\"")
    );
    lab.tfbake("mirror").ok().never_says("random");
}

#[test]
fn it_overwrites_nothing() {
    let lab = Lab::with_widget();
    lab.write("tfbake.toml", "# mine\n");
    lab.tfbake("init").exits(2).says("left as it is");
    assert_eq!(lab.read("tfbake.toml"), "# mine\n");
}

#[test]
fn it_recognises_opentofu() {
    let lab = Lab::new();
    lab.write("unit/main.tofu", requiring(&[("acme/widget", "1.0.0")]));
    assert_eq!(lab.tfbake("init --json").ok().json()["engines"][0], "opentofu");
}

#[test]
fn every_command_has_an_example_a_man_page_and_completions() {
    let lab = Lab::new();
    lab.tfbake("man pages").ok();
    let completions = lab.tfbake("completions bash").ok().stdout;
    for command in COMMANDS.split(' ') {
        lab.tfbake(command)
            .arg("--help")
            .ok()
            .prints("Example")
            .prints(&format!("  tfbake {command}"));
        assert!(
            lab.exists(&format!("pages/tfbake-{command}.1")) && completions.contains(command),
            "{command}"
        );
    }
}

#[test]
fn it_carries_a_dockerfiles_files_and_variables_over_or_lists_them() {
    let lab = Lab::with_widget();
    let dockerfile = r#"ARG SITE=east
FROM registry.example/builder AS tools
ENV ONLY_TO_BUILD=1
FROM registry.example/terragrunt:v9 AS common
ARG SITE
ARG API_TOKEN=s3cret-one
env SITE=$SITE \
    # between lines
    GREETING="say \"hi\"" TF_CLI_CONFIG_FILE=/etc/rc
FROM common
ENV OLD_FORM two words
ENV PATH=/opt/bin:$PATH VAULT_TOKEN=s3cret-two HTTPS_PROXY=http://ci:s3cret@proxy:3128 COPIED=$API_TOKEN
COPY ca.pem scripts/ /etc/${SITE}/
RUN <<EOF
COPY s3cret /x
EOF
WORKDIR /srv
COPY --link ["top file", "."]
COPY --from=tools /sops /usr/bin/sops
COPY --chown=ci ca.pem /home/ci/
COPY plugins /usr/share/terraform/plugins
COPY terraformrc /etc/rc
COPY *.crt /etc/ssl/
ENV A=ci:s3cret@proxy:3128 B="-backend-config=password=s3cret" C=https://a.example/?sig=s3cret
"#;
    for name in [
        "ca.pem",
        "scripts/run.sh",
        "terraformrc",
        "plugins/a/terraform-provider-a_1.0.0_linux_amd64.zip",
        "../../top file",
    ] {
        lab.write(&format!("docker/offline-runner/{name}"), "");
    }
    lab.write("docker/offline-runner/Dockerfile", dockerfile.replace('\n', "\r\n"));
    let mut said =
        lab.tfbake("init").ok().never_says("s3cret").prints("3 COPY sources and 3 ENV variables");
    for words in [
        "line 7, ENV TF_CLI_CONFIG_FILE: tfbake makes its own",
        "line 12, ENV PATH: its value is not known",
        "ENV VAULT_TOKEN: it may be a secret",
        "ENV HTTPS_PROXY: it may be a secret",
        "ENV COPIED: its value is not known",
        "line 14, RUN: it belongs in the base",
        "COPY /sops /usr/bin/sops: add has no --from",
        "COPY ca.pem /home/ci/: add has no --from",
        "/plugins: tfbake makes its own",
        "COPY terraformrc /etc/rc: tfbake makes its own",
        "COPY *.crt /etc/ssl/: add takes one file or folder",
    ] {
        said = said.prints(words);
    }
    assert!(!lab.read("tfbake.toml").contains("s3cret"));

    lab.tfbake("build --base scratch --tag registry.example/a:v1").ok();
    let archive = lab.archive("runner.tar");
    for path in ["etc/east/ca.pem", "etc/east/run.sh", "srv/top file", "opt/terraform/terraformrc"]
    {
        assert!(archive.files().contains_key(path), "{path}");
    }
    let variables = archive.config()["config"]["Env"].clone();
    assert_eq!(
        variables.as_array().unwrap()[2..],
        ["GREETING=say \"hi\"", "OLD_FORM=two words", "SITE=east"]
    );
}

#[test]
fn the_brief_help_fits_a_screen_of_80_by_24() {
    let lab = Lab::new();
    for command in COMMANDS.split(' ').chain([""]) {
        let said = lab.tfbake(&format!("{command} -h")).env("COLUMNS", "80").ok().prints("--help");
        let widest = said.stdout.lines().map(|line| line.chars().count()).max().unwrap();
        assert!(said.stdout.lines().count() <= 24 && widest <= 80, "{said}");
    }
    lab.tfbake("build -h").ok().prints("--prove").never_says("--chunk-size");
    lab.tfbake("build --help").ok().prints("--chunk-size").prints("TFBAKE_BASE");
}
