//! The plugin folders that the engines look in when the CLI config names no source.

use crate::support::{Lab, requiring};

/// An unpacked package, in a version that the upstream does not have.
fn install(lab: &Lab, folder: &str, address: &str) {
    let name = address.rsplit('/').next().unwrap();
    let program = format!("{folder}/{address}/0.9.0/linux_amd64/terraform-provider-{name}_v0.9.0");
    lab.write_script(&program, "");
}

#[test]
fn each_folder_counts_for_the_engines_that_look_in_it() {
    needs!("terraform", "tofu");
    for (folder, counts_for) in [
        ("unit/terraform.d/plugins", "terraform tofu"),
        ("../home/.terraform.d/plugins", "terraform tofu"),
        ("../data/terraform/plugins", "terraform tofu"),
        ("../shared/terraform/plugins", "terraform tofu"),
        ("../data/opentofu/plugins", "tofu"),
    ] {
        for (program, engine, host) in [
            ("terraform", "terraform", "registry.terraform.io"),
            ("tofu", "opentofu", "registry.opentofu.org"),
        ] {
            let lab = Lab::requiring(&[("acme/widget", "< 2")]);
            install(&lab, folder, &format!("{host}/acme/widget"));
            let version = if counts_for.contains(program) { "0.9.0" } else { "1.2.0" };
            let mirror = lab.tfbake(&format!("mirror --engine {engine}"));
            for run in [mirror, lab.run(program, "init -no-color").within("unit")] {
                let run = run.env("XDG_DATA_HOME", lab.path("../data"));
                run.env("XDG_DATA_DIRS", lab.path("../shared")).ok().prints(version);
            }
        }
    }
}

#[test]
fn a_provider_of_no_registry_is_mirrored_from_the_default_data_folder() {
    needs!("terraform");
    let lab = Lab::requiring(&[("inhouse.example/it/cmdb", "0.9.0"), ("acme/widget", "1.0.0")]);
    install(&lab, "../home/.local/share/terraform/plugins", "inhouse.example/it/cmdb");
    lab.tfbake("mirror").ok();
    lab.remove("../home/.local");
    lab.offline("terraform", "init").within("unit").ok();
}

#[test]
fn one_units_folder_does_not_keep_another_from_the_registry() {
    let lab = Lab::requiring(&[("acme/widget", "0.9.0")]);
    install(&lab, "unit/terraform.d/plugins", "registry.terraform.io/acme/widget");
    lab.write("other/main.tf", requiring(&[("acme/widget", "~> 1.0")]));
    lab.tfbake("mirror").ok().says("of only some of the units");
    assert_eq!(lab.mirrored(), ["widget_0.9.0_linux_amd64", "widget_1.2.0_linux_amd64"]);
}

#[test]
fn none_counts_beside_a_provider_installation_block() {
    let lab = Lab::requiring(&[("acme/widget", "< 2")]);
    install(&lab, "../home/.terraform.d/plugins", "registry.terraform.io/acme/widget");
    lab.cli_config("provider_installation {\n  direct {}\n}");
    lab.tfbake("mirror").ok().prints("1.2.0");
}

#[test]
fn a_mirror_in_such_a_folder_is_not_taken_for_all_that_is_published() {
    let lab = Lab::with_widget();
    lab.tfbake("mirror --mirror terraform.d/plugins").ok();
    lab.upstream.publish_stand_in("acme/widget", "1.3.0");
    lab.tfbake("mirror --mirror terraform.d/plugins --upgrade").ok().prints("1.3.0");
}
