//! A failure's hint is the one for its cause.

use crate::support::Lab;
use crate::support::job::calling;
use crate::support::library::calling_version;
use crate::upstream::http::Response;

#[test]
fn each_module_that_cannot_be_fetched_gets_the_hint_for_its_cause() {
    needs!("git");
    let lab = Lab::baking();
    lab.commit("git.example/org/net.git", &[("vpc/main.tf", "")], "v1");
    lab.upstream.publish_module("acme/net/null", "1.0.0", "");
    lab.interfere(
        |request, reply| {
            if request.path.contains("private") { Response::new(401, "") } else { reply }
        },
    );
    let git = |source: &str| calling(&format!("git::{source}"));
    let cases = [
        (git("https://git.example/org/net.git?ref=v9"), "check ?ref= in the source"),
        (git("https://git.example/org/net.git//dns?ref=v1"), "check the folder after //"),
        (git("https://git.example/org/absent.git?ref=v1"), "check the repository's URL"),
        (git("https://localhost:1/net.git?ref=v1"), "check the host's name, the network"),
        (calling_version("acme/net/null", "2.0.0"), "to one that the registry has"),
        (calling_version("acme/absent/null", "1.0.0"), "check the module's source"),
        (calling_version("acme/private/null", "1.0.0"), "set TF_TOKEN_registry_terraform_io"),
        (calling(&lab.url("files/absent.zip")), "check the URL"),
        (calling(&lab.url("files/private.zip")), "login in ~/.netrc"),
    ];
    for (unit, hint) in &cases {
        lab.write("unit/main.tf", unit);
        let mut said = lab.tfbake("mirror").exits(2).says(hint);
        for (_, other) in cases.iter().filter(|(_, other)| other != hint) {
            said = said.never_says(other);
        }
    }
}

#[test]
fn each_unresolved_unit_gets_the_hint_for_its_cause_and_the_way_to_go_on_comes_once() {
    let lab = Lab::new();
    let cases = [
        ("terraform {", "fix the file, or"),
        ("terraform { source = get_env(\"NET\") }", "set the variable as the job does"),
        ("terraform { source = run_cmd(\"net\") }", "write the value in a file"),
        ("terraformm {}", "check the spelling"),
    ];
    for (index, (unit, _)) in cases.iter().enumerate() {
        lab.write(&format!("live/{index}/terragrunt.hcl"), unit);
    }
    let said = lab.tfbake("mirror").exits(2);
    let errors = Vec::from_iter(said.stderr.split("error: live/").skip(1));
    assert_eq!(errors.len(), cases.len(), "{said}");
    for (error, (_, hint)) in errors.iter().zip(cases) {
        assert!(error.contains(&format!("hint: {hint}")), "{said}");
    }
    assert_eq!(said.stderr.matches("--allow-unresolved").count(), 1, "{said}");
}

#[test]
fn a_shared_hint_comes_once_and_an_unreadable_source_hides_no_other_hint() {
    let lab = Lab::new();
    lab.write("a/main.tf", calling("s3::https://s3.example/bucket/net.zip"));
    lab.write("b/terragrunt.hcl", "terraform { source = get_env(\"B\") }");
    lab.write("c/terragrunt.hcl", "terraform { source = get_env(\"C\") }");
    let said = lab.tfbake("mirror").exits(2).says("--allow-unresolved").says("reachable_hosts = ");
    assert_eq!(said.stderr.matches("set the variable as the job does").count(), 1, "{said}");
}
