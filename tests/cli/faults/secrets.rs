//! Odd secrets go into every place that takes one, and are then looked for in all output and files.

use rand::rngs::StdRng;
use rand::seq::SliceRandom;
use rand::{Rng, SeedableRng};
use serde_json::json;

use crate::support::job::{calling, sourcing};
use crate::support::server::{Server, encoded};
use crate::support::{Lab, Run, requiring};
use crate::upstream::http::Response;
use crate::upstream::package;

/// A secret is these words with marks between them, so that a part of it is found too.
const WORDS: [&str; 3] = ["zqxa", "zqxb", "zqxc"];
/// Each is the first mark of one secret. The others are drawn by that secret's seed.
const MARKS: [&str; 20] = [
    "", "'", "?", " ", "/", "//", "@", "#", ":", "::", "://", "&", "=", ",", "%", "%2F", "\\",
    "\"", "ä", "+",
];

fn secret(seed: usize) -> String {
    let mut random = StdRng::seed_from_u64(seed as u64);
    let [first, second, third] = WORDS;
    let before = if random.gen_bool(0.3) { "123" } else { "" };
    let start = if random.gen_bool(0.3) { "" } else { first };
    let mark = MARKS.choose(&mut random).unwrap();
    format!("{before}{start}{}{second}{mark}{third}", MARKS[seed])
}

/// `try_out` gives the runs for a secret. Its own input files go in `in/` or outside the work folder.
fn assert_unsaid(try_out: impl Fn(&Lab, &str) -> Vec<Run>) {
    for secret in (0..MARKS.len()).map(secret) {
        let lab = Lab::new();
        let module = requiring(&[("acme/widget", "1.0.0")]);
        lab.write("../upstream/m.zip", package::zip(&[("main.tf", 0o644, module.as_bytes())]));
        let mut found = String::new();
        for mut run in try_out(&lab, &secret) {
            let said = run.attempt();
            assert!(matches!(said.status, Some(0..=2)), "{said}");
            found += &said.to_string();
        }
        for file in [lab.files("."), lab.files("../cache")].concat() {
            if !file.starts_with("in/") && file != "tfbake.toml" {
                found += &format!("\n{file}\n{}", String::from_utf8_lossy(&lab.bytes(&file)));
            }
        }
        let leak = found.lines().find(|line| WORDS.iter().any(|word| line.contains(word)));
        assert_eq!(leak, None, "with the secret {secret:?}");
    }
}

/// As it stands between the quotes of HCL, TOML or JSON.
fn escaped(text: &str) -> String {
    text.replace('\\', "\\\\").replace('"', "\\\"")
}

fn build(lab: &Lab) -> Run {
    lab.tfbake("build --allow-unresolved --base scratch --tag registry.example/a:v1")
}

#[test]
fn in_a_modules_source() {
    assert_unsaid(|lab, secret| {
        let host = &lab.upstream.host;
        let in_query = secret.replace('&', "%26");
        let sources = [
            format!("https://ci:{secret}@{host}/files/m.zip"),
            format!("https://{secret}@{host}/files/absent.zip"),
            format!("https://ci:{secret}@{host}/page//net"),
            format!("https://{host}/files/m.zip?token={in_query}"),
            format!("https://{host}/files/absent.zip?token={in_query}"),
            format!("https://{host}/files/m.zip?checksum=file:https://ci:{in_query}@{host}/sums"),
            format!("git::https://ci:{secret}@{host}/absent.git//net?ref=v1"),
            format!("git::https://{secret}@{host}/absent.git"),
            format!("git::ssh://ci:{secret}@git.example/absent.git"),
            format!("git@git.example:absent.git?sshkey={in_query}"),
            format!("ci:{secret}@git.example/absent/repository"),
            format!("git::https://{host}/absent.git?ref=v1?sshkey={in_query}"),
            format!("s3::https://{host}/m.zip?aws_access_key_secret={in_query}"),
            format!("tfr://ci:{secret}@{host}/a/b/c?version=1.0.0"),
        ];
        for (number, source) in sources.iter().enumerate() {
            lab.write(&format!("in/plain{number}/main.tf"), calling(&escaped(source)));
            lab.write(&format!("in/unit{number}/terragrunt.hcl"), sourcing(&escaped(source), ""));
        }
        // As the real one does, this ssh names the user that it was given.
        lab.write_script("../bin/ssh", "echo \"$*: Permission denied\" >&2; exit 255");
        let check = lab.tfbake("check --allow-unresolved --offline --against tfbake.lock");
        vec![build(lab), lab.tfbake("scan --json --offline"), check]
    });
}

#[test]
fn in_a_line_that_has_a_syntax_error() {
    assert_unsaid(|lab, secret| {
        lab.write("in/a/main.tf", format!("provider \"a\" {{\n  password = \"{secret}\" x\n}}\n"));
        lab.write("in/b/main.tf", format!("provider \"a\" {{\n  password = \"{secret}\n}}\n"));
        lab.write("in/c/main.tf.json", format!(r#"{{"provider": "{}"}}"#, escaped(secret)));
        lab.write("in/d/main.tf.json", format!(r#"{{"locals": {{"a": "{secret}" x}}}}"#));
        lab.write("in/e/terragrunt.hcl", format!("inputs = {{\n  password = {secret} x\n}}\n"));
        lab.write("in/f/main.tf", "variable \"a\" {}\nmodule \"m\" {\n  source = var.a\n}\n");
        lab.write("in/f/terraform.tfvars", format!("a = \"{secret}\" x\n"));
        vec![lab.tfbake("scan"), lab.tfbake("scan --json"), build(lab)]
    });
}

#[test]
fn in_an_argument() {
    assert_unsaid(|lab, secret| {
        lab.require(&[("acme/widget", "1.0.0")]);
        let name = format!("ci:{secret}@registry.example/a/b:v1");
        let mut runs = vec![
            lab.tfbake("build --base scratch --tag").arg(&name),
            lab.tfbake("build --tag registry.example/a:v1 --base").arg(&name),
            lab.tfbake("build --base scratch").env("TFBAKE_TAG", &name),
            lab.tfbake("build --help").env("TFBAKE_TAG", &name),
        ];
        for args in ["scan", "scan --config", "build --add", "mirror --mirror"] {
            runs.push(lab.tfbake(args).arg(format!("https://{name}:/etc/a")));
        }
        runs.push(lab.tfbake("verify").arg(format!("ci:{secret}@localhost:5000")));
        for scheme in ["", "docker://", "oci-mirror://", "https://"] {
            for args in ["copy unit", "verify", "verify unit", "check --against", ""] {
                runs.push(lab.tfbake(args).arg(format!("{scheme}{name}")));
            }
        }
        runs
    });
}

#[test]
fn in_a_setting() {
    assert_unsaid(|lab, secret| {
        lab.require(&[("acme/widget", "1.0.0")]);
        let url = escaped(&format!("https://ci:{secret}@{}", lab.upstream.host));
        let name = escaped(&format!("ci:{secret}@registry.example/a:v1"));
        let vendor = "[[source]]\ninclude = ['acme/widget']\nversions = ['1.0.0']";
        let settings = [
            format!("[[source]]\nnetwork_mirror = \"{url}/mirror/\""),
            format!("[[source]]\nfallback = false\nnetwork_mirror = \"{url}/absent/\""),
            format!("{vendor}\npackage = \"{url}/absent.zip\""),
            format!("[[source]]\ntarget = \"docker://{name}\""),
            format!("source = \"{url}/mirror/\""),
            format!("{vendor}\npackage = \"{name}\""),
            format!("[[provider]]\nsource = \"{url}/a/b\""),
            format!("[image]\ntag = \"{name}\""),
            format!("[image]\nbase = \"{name}\""),
            format!("password = \"{secret}\" x"),
        ];
        let mut runs = Vec::new();
        for (number, text) in settings.iter().enumerate() {
            lab.write(&format!("../settings/{number}/tfbake.toml"), text);
            runs.push(
                lab.tfbake(&format!("mirror unit --config ../settings/{number}/tfbake.toml")),
            );
        }
        let cli_configs = [
            format!("provider_installation {{\n network_mirror {{ url = \"{url}/absent/\" }}\n}}"),
            format!(
                "host \"registry.terraform.io\" {{ services = {{ \"providers.v1\" = \"{url}/absent/\" }} }}"
            ),
            format!("credentials \"{url}\" {{ token = \"a\" }}"),
            format!("host \"{url}\" {{ services = {{ a = \"/a\" }} }}"),
            format!("credentials \"registry.terraform.io\" {{ token = \"{secret}\" x }}"),
        ];
        for (number, text) in cli_configs.iter().enumerate() {
            let path = format!("../settings/{number}.tfrc");
            lab.write(&path, text);
            runs.push(lab.tfbake("mirror").env("TF_CLI_CONFIG_FILE", path));
        }
        runs
    });
}

#[test]
fn in_a_login_that_is_refused() {
    let proxy = Server::plain(|_| Response::new(407, ""));
    assert_unsaid(|lab, secret| {
        let host = &lab.upstream.host;
        lab.interfere(|_, _| {
            Response::new(401, "").with("WWW-Authenticate", "Basic realm=\"lab\"")
        });
        lab.require(&[("acme/widget", "1.0.0")]);
        lab.write("in/plain/main.tf", calling(&lab.url("files/m.zip")));
        lab.write("in/unit/terragrunt.hcl", sourcing("tfr:///a/b/c?version=1.0.0", ""));
        lab.write("../home/.netrc", format!("machine {host} login ci password {secret}"));
        let login = encoded(&format!("ci:{secret}"));
        let stored = json!({"auths": {host: {"auth": login}}}).to_string();
        let verify = || lab.tfbake(&format!("verify docker://{host}/a/b:v1"));
        vec![
            lab.tfbake("scan in").env("TG_TF_REGISTRY_TOKEN", secret),
            lab.tfbake("mirror unit").env("TF_TOKEN_registry_terraform_io", secret),
            verify().env("TFBAKE_REGISTRY_USERNAME", "ci").env("TFBAKE_REGISTRY_PASSWORD", secret),
            verify().env("DOCKER_AUTH_CONFIG", stored),
            verify()
                .env("DOCKER_AUTH_CONFIG", json!({"auths": {host: {"auth": secret}}}).to_string()),
            verify().env("DOCKER_AUTH_CONFIG", secret),
            // Where the variable is passed over, this address leads no further than to this machine.
            lab.tfbake(&format!(
                "verify docker://{0}/a:v1 --plain-http {0}",
                proxy.host.replace("localhost", "0.0.0.0")
            ))
            .env("HTTP_PROXY", format!("http://ci:{secret}@{}", proxy.host)),
        ]
    });
}
