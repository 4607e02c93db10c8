//! The main outputs and errors, word for word, with each stream and the exit status. After a change
//! that is meant, run the tests with `INSTA_UPDATE=always` and review the files in `snapshots/`.

use crate::support::{Lab, WIDGET_ZIP, requiring};
use crate::upstream::http::Response;

const BUILD: &str = "build --base scratch --tag registry.example/runner:v1";

/// What differs from run to run, or with the compressor, and what stands in its place.
const MASKS: [(&str, &str); 7] = [
    (r"[\d.]+ KiB", "[SIZE]"),
    ("[0-9a-f]{64}", "[SHA-256]"),
    ("[0-9A-F]{40}", "[KEY]"),
    ("key [0-9A-F]{16}", "key [KEY ID]"),
    (r"localhost:\d+", "[SERVER]"),
    (r"\d{4}-\d\d-\d\dT[\d:]+Z", "[TIME]"),
    (r#""size": \d+"#, r#""size": [BYTES]"#),
];

/// A series of commands, with all that each one printed.
struct Transcript {
    lab: Lab,
    text: String,
}

impl Transcript {
    fn new() -> Self {
        let lab = Lab::requiring(&[("acme/widget", "~> 1.0"), ("hashicorp/tls", "4.1.0")]);
        Self { lab, text: String::new() }
    }

    fn after_a_build() -> Self {
        let transcript = Self::new();
        transcript.lab.tfbake(BUILD).ok();
        transcript
    }

    fn run(&mut self, args: &str) {
        let said = self.lab.tfbake(args).attempt();
        let status = said.status.unwrap();
        self.text += &format!("$ tfbake {args}\n{said}--- exit status {status}\n\n");
    }

    fn show(&mut self, file: &str) {
        self.text += &format!("$ cat {file}\n{}\n", self.lab.read(file));
    }

    fn assert_is(self, name: &str) {
        let work = self.lab.path(".").canonicalize().unwrap();
        let text = self.text.replace(work.to_str().unwrap(), "[WORK]");
        insta::with_settings!({
            filters => MASKS.to_vec(),
            prepend_module_to_snapshot => false,
            omit_expression => true,
        }, {
            insta::assert_snapshot!(name, text);
        });
    }
}

#[test]
fn init_and_scan() {
    let mut transcript = Transcript::new();
    transcript.lab.write("other/main.tf", "resource \"random_id\" \"a\" {}\n");
    transcript.run("init");
    transcript.show("tfbake.toml");
    transcript.run("scan");
    transcript.run("scan --json");
    transcript.run("scan --versions-tf");
    transcript.assert_is("init_and_scan");
}

#[test]
fn mirror_and_build() {
    let mut transcript = Transcript::new();
    transcript.run("mirror");
    transcript.show("tfbake.lock");
    transcript.show(".terraformrc");
    transcript.show("provider-mirror/.tfbake/inventory.json");
    transcript.run(BUILD);
    transcript.run(&format!("{BUILD} --json"));
    transcript.lab.require(&[("acme/widget", "2.0.0")]);
    transcript.run("mirror --prune");
    transcript.run("lock-units");
    transcript.assert_is("mirror_and_build");
}

#[test]
fn check() {
    let mut transcript = Transcript::after_a_build();
    transcript.run("check --against runner.tar");
    transcript.run("check --against runner.tar --platform linux_arm64");
    transcript.run("check --against provider-mirror --platform darwin_arm64");
    transcript.run("check --against tfbake.lock --engine opentofu");
    transcript.lab.write("implied/main.tf", "resource \"widget_a\" \"a\" {}\n");
    transcript.lab.write("never/main.tf", requiring(&[("acme/widget", "> 2.0, < 1.0")]));
    transcript.lab.write(WIDGET_ZIP, "no zip");
    transcript.run("check --against provider-mirror");
    transcript.lab.remove("implied never");
    transcript.lab.require(&[("acme/widget", "2.0.0")]);
    transcript.run("check --against tfbake.lock --json");
    transcript.assert_is("check");
}

#[test]
fn verify_and_copy() {
    let mut transcript = Transcript::after_a_build();
    transcript.run("verify runner.tar");
    transcript.run("verify provider-mirror --json");
    transcript.run("copy runner.tar site");
    transcript.run("copy runner.tar update.tar --since runner.tar");
    transcript.run("verify update.tar");
    transcript.run("copy update.tar elsewhere");
    transcript.run("copy tfbake.lock elsewhere");
    let mut zip = transcript.lab.bytes(WIDGET_ZIP);
    // A letter of the first file's name, which leaves the zip whole.
    zip[30] ^= 1;
    transcript.lab.write(WIDGET_ZIP, zip);
    transcript.run("verify provider-mirror");
    transcript.run("copy provider-mirror elsewhere");
    transcript.assert_is("verify_and_copy");
}

#[test]
fn diff_and_sbom() {
    let mut transcript = Transcript::after_a_build();
    transcript.run("diff runner.tar tfbake.lock");
    transcript.lab.require(&[("acme/widget", "2.0.0"), ("hashicorp/random", "3.7.2")]);
    transcript.lab.tfbake("mirror --prune --layout unpacked --mirror unpacked").ok();
    transcript.run("diff runner.tar unpacked");
    transcript.run("diff provider-mirror tfbake.lock");
    transcript.run("sbom tfbake.lock");
    transcript.assert_is("diff_and_sbom");
}

#[test]
fn errors_of_the_repository() {
    let mut transcript = Transcript::new();
    transcript.lab.require(&[("acme/widget", "3.0.0"), ("acme/absent", "1.0.0")]);
    transcript.run("mirror");
    transcript.lab.write("unit/main.tf", "resource \"widget_a\" \"a\" {}\n");
    transcript.run("mirror");
    transcript.lab.write("unit/main.tf", "terraform {\n");
    transcript.run("mirror");
    transcript.run("mirror absent");
    transcript.lab.write("tfbake.toml", "push = true\n");
    transcript.run("mirror");
    transcript.assert_is("errors_of_the_repository");
}

#[test]
fn errors_of_the_lock() {
    let mut transcript = Transcript::new();
    transcript.run("mirror --locked");
    transcript.lab.tfbake("mirror").ok();
    transcript.run("mirror --locked --platform darwin_arm64");
    transcript.run("build --locked --base registry.example/base:v1 --tag registry.example/a:v1");
    transcript.lab.require(&[("acme/widget", "~> 1.0")]);
    transcript.run("mirror --locked --prune");
    transcript.lab.require(&[("acme/widget", "2.0.0")]);
    transcript.run("mirror --locked");
    transcript.lab.write("tfbake.lock", "<<<<<<< ours\n");
    transcript.run("mirror");
    transcript.assert_is("errors_of_the_lock");
}

#[test]
fn errors_of_the_source() {
    let mut transcript = Transcript::new();
    transcript.lab.require(&[("acme/widget", "1.2.0")]);
    transcript.run("mirror --offline");
    transcript.lab.tfbake("mirror").ok();
    transcript.lab.remove("provider-mirror ../cache");
    transcript.lab.publish_binary("acme/widget", "1.2.0", b"#!/bin/sh\necho again\n");
    transcript.run("mirror");
    transcript.lab.interfere(|request, reply| {
        if request.path.ends_with(".zip") { Response::new(200, "PK") } else { reply }
    });
    transcript.run("mirror");
    transcript.lab.interfere(|_, _| Response::new(401, ""));
    transcript.run("mirror");
    transcript.assert_is("errors_of_the_source");
}
