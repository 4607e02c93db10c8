//! Reports fit 100 columns, and say each thing once.

use crate::support::job::calling;
use crate::support::{Lab, requiring};
use crate::upstream::identity::Publisher;
use crate::upstream::package;

const REPOSITORY: &str = "git.example/platform-engineering/terraform-network-modules.git";

/// Ten units call a module whose eight inner modules each require a provider.
fn lab_with_a_large_module() -> Lab {
    let lab = Lab::baking();
    let mut calls = String::new();
    for index in 0..8 {
        let folder = format!("modules/private-subnets-{index}");
        let needs = requiring(&[("hashicorp/tls", &format!(">= 3.{index}.0, < 4.1.0"))]);
        lab.write(&format!("../git/{REPOSITORY}/vpc/{folder}/versions.tf"), needs);
        calls += &format!("module \"m{index}\" {{\n  source = \"./{folder}\"\n}}\n");
    }
    for tag in ["v1.0.0", "v1.4.0"] {
        lab.commit(REPOSITORY, &[("vpc/main.tf", &calls)], tag);
    }
    for index in 0..10 {
        let call = calling(&format!("git::https://{REPOSITORY}//vpc?ref=v1.0.0"));
        let unit = call + &requiring(&[("acme/widget", "~> 1.0")]);
        lab.write(&format!("live/production/eu-central-{index}/main.tf"), unit);
    }
    lab
}

#[test]
fn reports_of_remote_modules_fit_100_columns_and_name_a_module_once() {
    needs!("git");
    let lab = lab_with_a_large_module();
    // `outdated` names it for its own version, and for the provider that it holds back.
    for (command, status, mentions) in [
        ("scan", 0, 1),
        ("mirror", 0, 1),
        ("outdated", 1, 2),
        ("verify provider-mirror", 0, 1),
        ("check --platform darwin_arm64", 1, 1),
    ] {
        let said = lab.tfbake(command).exits(status);
        assert!(said.to_string().lines().all(|line| line.chars().count() <= 100), "{said}");
        assert_eq!(said.stdout.matches("terraform-network-modules").count(), mentions, "{said}");
    }
    lab.tfbake("scan").ok().prints("vpc/modules/private-subnets-7/versions.tf:3");
}

#[test]
fn help_fits_100_columns() {
    let lab = Lab::new();
    let overview = lab.tfbake("-h").ok().stdout;
    let listed = overview.lines().filter_map(|line| line.strip_prefix("  ")?.split(' ').next());
    let commands = Vec::from_iter(listed.filter(|name| !["", "help"].contains(name)));
    assert!(commands.contains(&"build"), "{overview}");
    for command in commands.into_iter().chain([""]) {
        for flag in ["-h", "--help"] {
            let help = lab.tfbake(&format!("{command} {flag}")).ok().stdout;
            assert!(help.lines().all(|line| line.chars().count() <= 100), "{help}");
        }
    }
}

#[test]
fn the_help_of_build_starts_with_the_usual_flags() {
    let help = Lab::new().tfbake("build --help").ok().stdout;
    let names =
        ["--base <", "--tag <", "--push ", "What to scan:", "Special cases:", "--ca-file <"];
    let positions = names.map(|name| help.replace('\n', " ").find(name).expect(name));
    assert!(positions.is_sorted(), "{help}");
}

#[test]
fn a_finding_has_colour_on_a_terminal_alone() {
    needs!("script");
    let lab = Lab::with_widget();
    lab.tfbake("lock").ok();
    lab.require(&[("hashicorp/tls", "4.1.0")]);
    let on_terminal = |command: &str| {
        lab.sh(&format!("script -qec '{command}' /dev/null")).env("TERM", "xterm").exits(1)
    };
    on_terminal("tfbake check").prints("\x1b[1;31mprovider not in mirror:\x1b[0m hashicorp/tls");
    on_terminal("NO_COLOR=1 tfbake check").never_says("\x1b");
    on_terminal("tfbake check > report");
    assert!(lab.read("report").starts_with("provider not in mirror: hashicorp/tls"));
}

#[test]
fn a_key_is_shown_once_and_short_unless_it_has_changed() {
    let lab = Lab::requiring(&[("acme/widget", "1.0.0"), ("hashicorp/tls", "4.1.0")]);
    let key_of_widget = || {
        let report = lab.tfbake("lock --json").ok().json();
        report["providers"][0]["key"].as_str().unwrap().to_owned()
    };
    let first = lab.tfbake("mirror").ok();
    let key = key_of_widget();
    for said in [first, lab.tfbake("verify provider-mirror").ok()] {
        assert_eq!(said.stdout.matches(&key[24..]).count(), 1, "{said}");
        said.never_says(&key);
    }

    let zip = package::stand_in("acme/widget", "3.0.0", "linux_amd64");
    lab.upstream.publish("acme/widget", "3.0.0", &[("linux_amd64", zip)], &Publisher::generate());
    lab.require(&[("acme/widget", "3.0.0"), ("hashicorp/tls", "4.1.0")]);
    let said = lab.tfbake("mirror").ok().prints("The key of registry.terraform.io/acme/widget");
    said.prints(&key).prints(&key_of_widget());
}

#[test]
fn a_second_run_repeats_no_standing_note() {
    let lab = Lab::with_widget();
    lab.upstream.publish_module("acme/net/null", "1.0.0", "");
    lab.write("unit/net.tf", calling("acme/net/null"));
    lab.write(".terraformrc", "disable_checkpoint = true\n");
    lab.write("tfbake.toml", "platforms = ['linux_amd64', 'darwin_arm64']\n");
    lab.tfbake("mirror").ok().says("tfbake exec").says(".terraformrc");
    let build = "build --base scratch --tag registry.example/runner:v1";
    for command in
        ["mirror", build, "check --against runner.tar", "check --against provider-mirror"]
    {
        assert_eq!(lab.tfbake(command).ok().stderr, "", "{command}");
    }
    lab.tfbake(build).ok().prints("darwin_arm64 only with --all-platforms");
}

#[test]
fn a_modules_name_shows_no_secret_and_adds_no_line() {
    let lab = Lab::new();
    let source = "git::https://git.example/${get_env(\"CI_TOKEN\")}/net.git?ref=a%0A9%20units";
    lab.write("unit/terragrunt.hcl", format!("terraform {{\n  source = \"{source}\"\n}}\n"));
    let said = lab.tfbake("scan --offline").env("CI_TOKEN", "outer-secret").ok();
    let said = said.prints("remote module https://git.example/${CI_TOKEN}/net.git");
    assert!(!said.stdout.contains("\n9 units"), "{said}");
    said.never_says("outer-secret");
}
