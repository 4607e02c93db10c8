//! What `check` tells GitHub's and Gitea's Actions.

use crate::support::job::{calling, tls, widget};
use crate::support::{Lab, Run};

fn in_actions(lab: &Lab, args: &str) -> Run {
    lab.tfbake(args).env("GITHUB_ACTIONS", "true").env("GITHUB_WORKSPACE", lab.path("."))
}

/// Returns the lines that a runner takes for commands.
fn commands(mut run: Run) -> Vec<String> {
    let said = run.attempt();
    let lines = said.stdout.lines().chain(said.stderr.lines());
    let is_command = |line: &&str| line.trim_start().starts_with("::") || line.contains("##[");
    lines.filter(is_command).map(str::to_owned).collect()
}

fn locked() -> Lab {
    let lab = Lab::new();
    lab.run("git", "init -q").ok();
    lab.write("infra/tfbake.toml", "");
    lab.write("infra/a/main.tf", widget("1.2.0"));
    lab.tfbake("lock").within("infra").ok();
    lab
}

#[test]
fn a_gap_is_shown_at_its_line_from_the_top_of_the_repository() {
    let lab = locked();
    let check = |flags: &str| in_actions(&lab, &format!("check {flags}")).within("infra/a");
    assert_eq!(commands(check("--locked --strict")), [""; 0]);
    lab.write("infra/b/main.tf", tls());
    let found = commands(check("--locked"));
    assert_eq!(found.len(), 2, "{found:?}");
    let start = "::error file=infra/b/main.tf,line=3,title=provider not in mirror::";
    assert!(found[0].starts_with(start) && found[0].contains("%0Afix: "), "{found:?}");
    assert!(found[1].starts_with("::error file=infra/tfbake.lock,line=1,"), "{found:?}");

    assert_eq!(check("--json").exits(1).says(start).json()["ok"], false);
    let elsewhere = lab.tfbake("check").within("infra/a").exits(1).never_says("::error");
    assert_eq!(check("").exits(1).stdout, elsewhere.stdout);
    lab.tfbake("check")
        .env("GITEA_ACTIONS", "true")
        .within("infra")
        .exits(1)
        .says("file=b/main.tf");
}

#[test]
fn what_only_strict_fails_for_is_a_warning_without_it() {
    let lab = locked();
    lab.write("infra/b/terragrunt.hcl", "terraform {\n  source = run_cmd(\"echo\")\n}\n");
    for (flags, level) in
        [("", "error"), ("--allow-unresolved", "warning"), ("--allow-unresolved --strict", "error")]
    {
        let found = commands(in_actions(&lab, &format!("check {flags}")).within("infra"));
        let start = format!("::{level} file=infra/b/terragrunt.hcl,line=2,title=unresolved unit::");
        assert!(found.iter().any(|line| line.starts_with(&start)), "{flags}: {found:?}");
    }
}

#[test]
fn a_users_text_stays_text() {
    let lab = locked();
    lab.write("infra/b,c:100%\n::add-mask::x ##[error]y/main.tf", tls());
    let found = commands(in_actions(&lab, "check").within("infra"));
    assert_eq!(found.len(), 1, "{found:?}");
    let file = "infra/b%2Cc%3A100%25%0A%3A%3Aadd-mask%3A%3Ax ##[error]y/main.tf";
    assert!(found[0].starts_with(&format!("::error file={file},line=3,")), "{found:?}");
    assert_eq!(commands(in_actions(&lab, "scan").within("infra")), [""; 0]);
    let report = in_actions(&lab, "scan --json").within("infra").ok().never_says("##[").json();
    assert_eq!(report, lab.tfbake("scan --json").within("infra").ok().json());
}

#[test]
fn many_places_leave_room_for_each_finding_and_a_modules_file_is_not_named() {
    let lab = locked();
    for number in 0..60 {
        lab.write(&format!("infra/u{number}/main.tf"), tls());
    }
    lab.upstream.publish_module("acme/net/any", "1.0.0", &widget("2.0.0"));
    lab.write("infra/z/main.tf", calling("acme/net/any"));
    let found = commands(in_actions(&lab, "check --modules skip").within("infra"));
    assert_eq!(found.len(), 50);
    let of_module = found.iter().find(|line| line.contains("acme/widget")).unwrap();
    assert!(of_module.starts_with("::error title="), "{of_module}");
}
