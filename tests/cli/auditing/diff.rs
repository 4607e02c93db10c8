//! `diff` names every difference between two images.

use serde_json::json;

use crate::support::Lab;
use crate::support::altering::{Item, file};
use crate::support::front::Front;
use crate::support::images::REGISTRY;
use crate::upstream::package::sha256;

const BUILD: &str = "build --base scratch --tag registry.example/runner:v1";

#[test]
fn added_files_and_variables_are_named_and_secrets_are_not() {
    let lab = Lab::with_widget();
    lab.write("ca.pem", "old");
    lab.write("tool", "program");
    let shared = "--add ca.pem:/etc/ssl/site.pem --add tool:/bin/tool";
    let old = format!("{BUILD} {shared} --env SITE=east --env API_TOKEN=first --output old.tar");
    lab.tfbake(&old).ok();
    lab.write("ca.pem", "new");
    lab.run("chmod", "+x tool").ok();
    let proxy = "--env HTTPS_PROXY=http://me:hush@proxy.example";
    let digest =
        lab.tfbake(&format!("{BUILD} {shared} {proxy} --env API_TOKEN=second")).ok().digest();
    lab.tfbake("copy runner.tar delta.tar --since old.tar").ok();
    for args in ["runner.tar", "delta.tar", "runner.tar --json", "runner.tar --markdown"] {
        let said = lab.tfbake(&format!("diff old.tar {args}")).exits(1);
        let said = said.prints("/etc/ssl/site.pem").prints(&sha256("old")).prints(&sha256("new"));
        let said = said.prints("/bin/tool").prints("mode 0755").prints("SITE").prints("API_TOKEN");
        said.prints("proxy.example").never_says("hush").never_says("first").never_says("second");
    }
    let report = lab.tfbake("diff old.tar runner.tar --json").exits(1).json();
    assert_eq!((&report["same"], report["files"].as_array().unwrap().len()), (&json!(false), 2));
    lab.tfbake("diff old.tar runner.tar --markdown")
        .exits(1)
        .prints(&digest)
        .prints("- removed `SITE`: `east`");
}

#[test]
fn what_a_later_layer_or_an_edited_config_changes_is_named() {
    let lab = Lab::with_widget();
    lab.tfbake(BUILD).ok();
    let of_base = [("bin/old", file("a")), ("bin/kept", file("b"))];
    lab.save("old.tar", &lab.archive("runner.tar").with_layer_at(3, &of_base));
    let layer = [
        ("bin/.wh.old", file("")),
        ("bin/a\n- b", Item::Symlink("kept".into())),
        ("bin/able", Item::Marked("SCHILY.xattr.security.capability", "all")),
    ];
    let new = lab.archive("old.tar").with_layer(&layer).edit(|_, _, config| {
        config["config"]["Entrypoint"] = json!(["/bin/kept"]);
        config["config"]["Labels"]["site"] = json!("east");
    });
    lab.save("new.tar", &new);
    let said = lab.tfbake("diff old.tar new.tar").exits(1).never_says("added /bin/kept");
    let said = said
        .prints("security.capability")
        .prints("removed /bin/old")
        .prints(r"added /bin/a\n- b: link to kept");
    said.prints(r#"added Entrypoint: ["/bin/kept"]"#).prints("added label site: east");
    // The labels of both say that they have no base.
    lab.tfbake("diff runner.tar old.tar").exits(1).prints("added /bin/kept");
}

#[test]
fn a_date_is_no_difference() {
    let lab = Lab::with_widget();
    lab.tfbake(BUILD).arg("--output=old.tar").ok();
    lab.tfbake(BUILD).env("SOURCE_DATE_EPOCH", "86400").ok();
    lab.tfbake("diff old.tar runner.tar").ok().says("how they were made");
}

#[test]
fn a_file_in_the_place_of_the_bases_is_a_change_and_an_unread_layer_is_a_difference() {
    let lab = Lab::with_widget();
    lab.write("hook", "new");
    let of_base = [("bin/terraform", file("old"))];
    lab.tfbake(BUILD).ok();
    lab.save("old.tar", &lab.archive("runner.tar").with_layer_at(3, &of_base));
    lab.tfbake(BUILD).arg("--add=hook:/bin/terraform").ok();
    lab.save("new.tar", &lab.archive("runner.tar").with_layer_at(4, &of_base));
    lab.tfbake("diff old.tar new.tar")
        .exits(1)
        .prints("changed /bin/terraform")
        .prints(&sha256("old"));
    lab.tfbake("copy new.tar delta.tar --since new.tar").ok();
    lab.tfbake("diff old.tar delta.tar").exits(1).prints("added the layer").prints("not read");
}

#[test]
fn a_target_in_which_init_finds_nothing_is_not_passed_over_in_silence() {
    let lab = Lab::with_widget();
    lab.tfbake(BUILD).ok();
    lab.alter(&[("root/.terraformrc", file("provider_installation {\n  direct {}\n}\n"))]);
    for (target, words) in
        [("unit", "is not a mirror"), ("altered.tar", "does not lead to its mirror")]
    {
        lab.tfbake("diff runner.tar").arg(target).exits(1).says(words);
        lab.tfbake("sbom").arg(target).ok().says(words).prints(words);
    }
}

#[test]
fn a_registry_is_not_asked_for_the_layers_of_an_archive() {
    needs!(REGISTRY);
    let lab = Lab::with_widget();
    let front = Front::new(&lab, |_| None);
    front.push(&lab).ok();
    lab.write("ca.pem", "the site's CA");
    lab.tfbake("build --base scratch --tag registry.example/runner:v2 --add ca.pem:/etc/ca.pem")
        .ok();
    front.take_requests();

    let pushed = format!("docker://{}/team/runner:v1", front.host);
    lab.tfbake(&format!("diff {pushed} runner.tar")).exits(1).prints("added /etc/ca.pem");
    lab.tfbake(&format!("diff runner.tar {pushed}")).exits(1).prints("removed /etc/ca.pem");
    let added = sha256(lab.archive("runner.tar").layers()[2]);
    assert!(!front.take_requests().concat().contains(&added));
}
