//! A conflict of constraints names every side, and the way out.

use crate::support::job::{tls, widget};
use crate::support::library::{calling_version, stack_unit};
use crate::support::{Lab, requiring};

const MODULE: &str = "main.tf:3 in registry.terraform.io/acme/addons/any?version=1.23.0";

/// Fifteen units that want widget below 2, and call a module that wants this of it.
fn outgrown(in_module: &str) -> Lab {
    let lab = Lab::new();
    lab.upstream.publish_module("acme/addons/any", "1.23.0", &widget(in_module));
    for letter in 'a'..='o' {
        let text = widget("< 2.0") + &calling_version("acme/addons/any", "~> 1.0");
        lab.write(&format!("live/{letter}/main.tf"), text);
    }
    lab.write("live/sound/main.tf", tls());
    lab
}

fn exclude_line(output: &str) -> &str {
    let lines = output.lines().map(str::trim);
    let found: Vec<&str> = lines.filter(|line| line.starts_with("exclude = ")).collect();
    assert!(!found.is_empty() && found.iter().all(|line| *line == found[0]), "{output}");
    found[0]
}

#[test]
fn one_exclude_line_covers_the_units_of_every_conflict() {
    // The second can hold, but no published version meets it.
    for (in_module, flags) in [(">= 2.0.0", ""), (">= 1.5.0", "--modules skip")] {
        let lab = outgrown(in_module);
        lab.write("tfbake.toml", "exclude = ['old']");
        lab.write("other/main.tf", requiring(&[("hashicorp/tls", "4.0.6")]));
        lab.write("other/provider.tf", "provider \"tls\" {\n  version = \"4.1.0\"\n}\n");
        let said = lab.tfbake(&format!("mirror {flags}")).exits(2);
        let said = said.says("required as < 2.0.0 at live/a/main.tf:3");
        let said = said.says(&format!("required as {in_module} at {MODULE}")).says("[\"old\", ");
        lab.write("tfbake.toml", exclude_line(&said.stderr));
        lab.tfbake("mirror").ok();
        assert_eq!(lab.mirrored(), ["tls_4.1.0_linux_amd64"]);
    }
}

#[test]
fn check_names_the_same_sides_once_for_all_units() {
    let lab = outgrown(">= 2.0");
    lab.write("../first/main.tf", calling_version("acme/addons/any", "~> 1.0"));
    lab.tfbake("mirror ../first live/sound").ok();
    let said = lab.tfbake("check --locked").exits(1).prints("1 problem");
    let said = said.prints(&format!("(>= 2.0.0 at {MODULE}, < 2.0.0)"));
    lab.write("tfbake.toml", exclude_line(&said.stdout));
    lab.tfbake("check").ok();
}

#[test]
fn a_sound_unit_that_the_exclude_line_would_take_along_is_named() {
    let lab = outgrown(">= 2.0");
    lab.write("live/a/peering/main.tf", tls());
    lab.tfbake("mirror").exits(2).says("and those below them (live/a/peering) are never run");
}

#[test]
fn a_stacks_unit_is_excluded_by_its_stack() {
    let lab = Lab::with_widget();
    lab.write("catalog/a/terragrunt.hcl", "");
    lab.write("catalog/a/main.tf", tls() + "provider \"tls\" {\n  version = \"4.0.6\"\n}\n");
    lab.write("live/old/terragrunt.stack.hcl", stack_unit("a", "../../catalog/a"));
    let said = lab.tfbake("mirror live unit").exits(2);
    assert_eq!(exclude_line(&said.stderr), r#"exclude = ["live/old"]"#);
    lab.write("tfbake.toml", exclude_line(&said.stderr));
    lab.tfbake("mirror live unit").ok();
}
