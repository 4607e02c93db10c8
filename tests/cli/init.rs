//! `init`, and the help that the program gives about itself.

use crate::support::{Lab, requiring};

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
    for command in
        "init scan mirror build check lock-units outdated copy verify diff sbom cache completions man"
            .split(' ')
    {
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
