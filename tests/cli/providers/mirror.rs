//! The mirror directory, `.terraformrc` and the settings.

use crate::support::{Lab, WIDGET_ZIP, tools};

#[test]
fn zips_and_indexes_are_those_of_terraform_providers_mirror() {
    needs!("terraform");
    let lab = Lab::requiring(&[("acme/widget", "~> 1.0"), ("hashicorp/tls", ">= 4")]);
    lab.tfbake("mirror --platform linux_amd64 --platform darwin_arm64").ok();
    let theirs = "providers mirror -platform=linux_amd64 -platform=darwin_arm64 ../theirs";
    lab.run("terraform", theirs).within("unit").ok();
    lab.run("diff", "-r theirs/registry.terraform.io provider-mirror/registry.terraform.io").ok();
    assert_eq!(lab.mirrored().len(), 4);
}

#[test]
fn terraform_applies_from_either_layout_without_asking_the_registry() {
    needs!("terraform", tools::RANDOM_PROVIDER);
    for (layout, is_linked) in [("packed", false), ("unpacked", true)] {
        let lab = Lab::new();
        lab.publish_real_random();
        lab.write("unit/main.tf", "resource \"random_id\" \"a\" {\n  byte_length = 4\n}\n");
        lab.tfbake("mirror --layout").arg(layout).ok();
        assert!(!lab.read(".terraformrc").contains("direct"));
        lab.take_requests();
        lab.offline("terraform", "init").within("unit").ok().prints("v3.7.2");
        lab.offline("terraform", "apply -auto-approve").within("unit").ok().prints("1 added");
        assert!(lab.take_requests().is_empty());
        let installed =
            "unit/.terraform/providers/registry.terraform.io/hashicorp/random/3.7.2/linux_amd64";
        assert_eq!(lab.path(installed).is_symlink(), is_linked);
    }
}

#[test]
fn only_what_is_lacking_is_downloaded() {
    let lab = Lab::with_widget();
    lab.tfbake("mirror").ok();
    lab.take_requests();
    for lost in ["nothing", "provider-mirror", "../cache"] {
        lab.remove(lost);
        lab.tfbake("mirror").ok().prints("tfbake.lock is unchanged");
        assert_eq!(lab.take_paths(""), [""; 0], "after losing {lost}");
    }
    lab.require(&[("acme/widget", "~> 1.0"), ("hashicorp/tls", "4.1.0")]);
    lab.tfbake("mirror").ok();
    assert!(lab.take_paths("").iter().all(|path| path.contains("hashicorp/tls")));
}

#[test]
fn offline_contacts_nothing_and_names_what_it_lacks() {
    let lab = Lab::with_widget();
    lab.tfbake("mirror --offline").exits(2).says("acme/widget").says("--offline");
    assert!(lab.take_requests().is_empty());
    lab.tfbake("mirror").ok();
    lab.remove("provider-mirror");
    lab.tfbake("mirror --offline").ok();
    assert_eq!(lab.mirrored(), ["widget_1.2.0_linux_amd64"]);
}

#[test]
fn all_failing_providers_are_reported_with_their_places() {
    let lab = Lab::requiring(&[("acme/widget", "~> 1.5"), ("acme/absent", "1.0.0")]);
    lab.write("unit/vdc.tf", "\nresource \"nubes_vc_vdc\" \"a\" {}\n");
    lab.tfbake("mirror")
        .exits(2)
        .says("1.2.0, 2.0.0")
        .says("unit/main.tf:3")
        .says("acme/absent")
        .says("unit/main.tf:7")
        .says("unit/vdc.tf:2")
        .says("required_providers");
    assert!(!lab.exists("tfbake.lock"));
}

#[test]
fn a_terraformrc_of_the_users_own_is_left_alone() {
    let lab = Lab::with_widget();
    lab.write(".terraformrc", "disable_checkpoint = true\n");
    lab.tfbake("mirror").ok().says("warning").says(".terraformrc");
    assert_eq!(lab.read(".terraformrc"), "disable_checkpoint = true\n");
}

#[test]
fn a_mirror_path_stays_text_in_the_cli_config() {
    needs!("terraform");
    let lab = Lab::with_widget();
    lab.tfbake("mirror --mirror").arg("зеркало \"a\" ${b} %{c} \\d").ok();
    lab.offline("terraform", "init").within("unit").ok().prints("v1.2.0");
}

#[test]
fn a_directory_has_one_layout() {
    let lab = Lab::with_widget();
    lab.tfbake("mirror").ok();
    lab.tfbake("mirror --layout unpacked").exits(2).says("packed");
    assert!(lab.exists(WIDGET_ZIP));
}

#[test]
fn a_flag_beats_the_environment_which_beats_the_settings_file() {
    let lab = Lab::with_widget();
    lab.write("tfbake.toml", "\u{feff}paths = [\"unit\"]\r\nmirror = \"from-file\"\r\n");
    lab.run("git", "init -q").ok();
    lab.tfbake("mirror").within("unit").env("TFBAKE_MIRROR", "").ok();
    lab.tfbake("mirror").env("TFBAKE_MIRROR", "from-variable").ok();
    lab.tfbake("mirror --mirror from-flag").env("TFBAKE_MIRROR", "unused").ok();
    for folder in ["from-file", "from-variable", "from-flag"] {
        assert_eq!(lab.zips(folder), ["widget_1.2.0_linux_amd64"]);
    }
    assert!(!lab.exists("unused") && !lab.exists("unit/tfbake.lock"));
}

#[test]
fn choices_in_the_settings_may_have_any_letter_case() {
    let lab = Lab::with_widget();
    lab.write(
        "tfbake.toml",
        "engines = ['OpenTofu']\nlayout = 'Unpacked'\nplatforms = ['Linux_AMD64']",
    );
    lab.tfbake("mirror").ok();
    assert!(lab.exists("provider-mirror/registry.opentofu.org/acme/widget/1.2.0/linux_amd64"));
    lab.write("tfbake.toml", "layout = 'zipped'");
    lab.tfbake("mirror").exits(2).says("tfbake.toml:1").says("packed, unpacked");
}

#[test]
fn an_unknown_key_or_an_action_in_the_settings_is_an_error() {
    let lab = Lab::with_widget();
    for text in ["\nplatform = \"linux_amd64\"", "[image]\npush = true"] {
        lab.write("tfbake.toml", text);
        lab.tfbake("mirror").exits(2).says("tfbake.toml:2").says("unknown field");
    }
}

#[test]
fn the_cache_shows_its_size_and_is_pruned() {
    let lab = Lab::with_widget();
    lab.tfbake("mirror").ok();
    lab.require(&[("acme/widget", "2.0.0")]);
    lab.tfbake("mirror").ok();
    assert_eq!(lab.tfbake("cache --json").ok().json()["packages"], 2);
    assert_eq!(lab.tfbake("cache --json --prune --keep-locked").ok().json()["packages"], 1);
    lab.write("../cache/notes.txt", "not tfbake's");
    assert_eq!(lab.tfbake("cache --json --prune").ok().json()["packages"], 0);
    assert!(lab.exists("../cache/notes.txt"));
}
