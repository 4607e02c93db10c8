//! `init`, and the help that the program gives about itself.

use serde_json::json;

use crate::support::library::calling_version;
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
    let said = lab.tfbake("init").ok().prints("commit tfbake.toml and tfbake.lock");
    assert!(
        said.stdout.ends_with("tfbake mirror --pin-from docker://registry.example/offline:v9\n")
    );
    said.prints("missing: registry.terraform.io/hashicorp/tls")
        .prints("unused: registry.terraform.io/hashicorp/random")
        .prints("different: registry.terraform.io/acme/widget");
    let settings = lab.read("tfbake.toml");
    assert!(
        settings.contains("exclude = [\"docker/offline-runner\"]")
            && settings.contains("\nbase = \"registry.example/terragrunt:v9.11\"")
    );
    lab.tfbake("mirror").ok().never_says("random");

    lab.run("git", "init -q").ok();
    let build = "build --require-path --base scratch --tag registry.example/a:v1";
    lab.tfbake(build).within("docker/offline-runner").ok().prints("2 packages");
}

#[test]
fn it_overwrites_nothing() {
    let lab = Lab::with_widget();
    lab.write("tfbake.toml", "# mine\n");
    lab.tfbake("init").exits(2).says("was not changed");
    assert_eq!(lab.read("tfbake.toml"), "# mine\n");
}

#[test]
fn it_recognises_opentofu() {
    let lab = Lab::new();
    lab.write("unit/main.tofu", requiring(&[("acme/widget", "1.0.0")]));
    assert_eq!(lab.tfbake("init --json").ok().json()["engines"][0], "opentofu");
}

#[test]
fn it_takes_the_engine_from_the_nearest_version_file_and_asks_no_other_registry() {
    let tofu = json!(["opentofu"]);
    let terraform_lock =
        "provider \"registry.terraform.io/acme/widget\" {\n  version = \"1.0.0\"\n}";
    let both = ("mise.toml", "[tools]\nterraform = '1.9'\nopentofu = '1.11'");
    for (files, engines) in [
        (&[][..], json!(["terraform"])),
        (&[("mise.toml", "\u{feff}[tools]\r\nopentofu = '1.11.5'\r\n")], tofu.clone()),
        (&[(".config/mise.toml", "tools.'aqua:opentofu/opentofu' = '1'")], tofu.clone()),
        (
            &[(".tool-versions", "# terraform 1\r\nterraform-docs 1\r\nopentofu 1\r\n")],
            tofu.clone(),
        ),
        (&[(".terraform-version", "1.9.8"), ("live/.opentofu-version", "1.11.5")], tofu.clone()),
        (&[(".opentofu-version", "1"), ("live/a/.terraform.lock.hcl", terraform_lock)], tofu),
        (&[both, ("live/a/.terraform.lock.hcl", terraform_lock)], json!(["terraform"])),
        (&[both], json!(["terraform", "opentofu"])),
    ] {
        let lab = Lab::new();
        lab.upstream.publish_module("acme/net/any", "1.0.0", "");
        lab.write("live/a/main.tf", calling_version("acme/net/any", "~> 1.0"));
        for (name, text) in files {
            lab.write(name, text);
        }
        assert_eq!(lab.tfbake("init --json").ok().json()["engines"], engines, "{files:?}");
        assert_eq!(lab.take_paths("/versions").len(), engines.as_array().unwrap().len());
    }
}

#[test]
fn a_new_top_folder_is_seen_from_anywhere_in_the_project() {
    let lab = Lab::with_widget();
    lab.run("git", "init -q").ok();
    lab.tfbake("init").ok();
    lab.tfbake("mirror").ok();
    lab.write("audit/main.tf", requiring(&[("hashicorp/tls", "4.1.0")]));
    for folder in [".", "unit"] {
        lab.tfbake("check").within(folder).exits(1).prints("audit");
    }
}

#[test]
fn git_ignores_what_is_generated_and_the_users_lines_keep_their_bytes() {
    for (before, added) in [
        (&b""[..], 3),
        (b"# caf\xe9\r\n*.log", 3),
        (b"\xef\xbb\xbfprovider-mirror\r\n/runner.tar\r\n", 1),
    ] {
        let lab = Lab::with_widget();
        lab.run("git", "init -q").ok();
        lab.write(".gitignore", before);
        lab.tfbake("init").ok().prints("Added to .gitignore");
        let after = lab.bytes(".gitignore");
        let new = String::from_utf8(after.strip_prefix(before).unwrap().to_vec()).unwrap();
        assert_eq!(new.lines().filter(|line| line.starts_with('/')).count(), added);
        lab.tfbake("build --base scratch --tag registry.example/a:v1").ok();
        let status = lab.run("git", "status --short").ok().stdout;
        assert_eq!(status, "?? .gitignore\n?? tfbake.lock\n?? tfbake.toml\n?? unit/\n");
    }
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
ENV GPG_PASSPHRASE=s3cret A=ci:s3cret@proxy:3128 B="-backend-config=password=s3cret" C=https://a.example/?sig=s3cret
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
    for path in ["etc/east/ca.pem", "etc/east/run.sh", "srv/top file", "root/.terraformrc"] {
        assert!(archive.files().contains_key(path), "{path}");
    }
    let variables = archive.config()["config"]["Env"].clone();
    assert_eq!(
        variables.as_array().unwrap()[2..5],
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

#[test]
fn a_dockerfile_is_read_by_its_own_escape_or_not_at_all() {
    for (dockerfile, words) in [
        ("# escape=`\nFROM registry.example/a:v1\nENV A=1 `\n  B=2\n", "2 ENV variables"),
        ("FROM registry.example/a:v1\nENV A=1\nRNU true\n", "line 3, and all others: the file has"),
    ] {
        let lab = Lab::with_widget();
        lab.write("docker/offline-runner/Dockerfile", dockerfile);
        lab.tfbake("init").ok().prints(words);
    }
}
