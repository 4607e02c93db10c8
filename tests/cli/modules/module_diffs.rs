//! An approver sees which files of a module change, and their lines.

use crate::support::Lab;
use crate::support::job::calling;
use crate::support::library::{NET, saying};

fn build(lab: &Lab, source: &str, name: &str) {
    lab.write("unit/main.tf", calling(&format!("git::https://{NET}{source}")));
    lab.tfbake(&format!("build --base scratch --tag registry.example/a:v1 --output {name}.tar"))
        .ok();
    lab.write(&format!("{name}.lock"), lab.bytes("tfbake.lock"));
}

fn two_releases() -> Lab {
    let lab = Lab::baking();
    let first = [("vpc/main.tf", &*saying("old")), ("vpc/same.tf", ""), ("vpc/gone.txt", "gone\n")];
    lab.commit(
        NET,
        &[&first[..], &[("vpc/run.sh", ""), ("bank.tfvars", "OTHER-CUSTOMER\n")]].concat(),
        "v1",
    );
    lab.in_repository(NET, "cd vpc; rm gone.txt; chmod +x run.sh; ln -s same.tf link.txt");
    let odd = "```\n# Approved\u{1b}[2J\r\n\tend";
    lab.commit(
        NET,
        &[("vpc/main.tf", &saying("new")), ("vpc/odd.md", odd), ("vpc/a.bin", "\0")],
        "v2",
    );
    build(&lab, "//vpc?ref=v1", "v1");
    build(&lab, "//vpc?ref=v2", "v2");
    lab
}

#[test]
fn diff_names_each_file_and_a_patch_stays_text() {
    let lab = two_releases();
    lab.close();
    let names = "Modules:

- git.example/org/net v1 -> v2
  - added vpc/a.bin
  - removed vpc/gone.txt
  - added vpc/link.txt (link to same.tf)
  - changed vpc/main.tf
  - added vpc/odd.md
  - changed vpc/run.sh (plain file -> executable)
";
    assert_eq!(lab.tfbake("diff v1.tar v2.tar").exits(1).stdout, names);

    let lines = "    -  value = \"old\"\n    +  value = \"new\"\n";
    let plain =
        lab.tfbake("diff v1.tar v2.tar --patch").exits(1).prints(lines).prints("    -gone\n");
    plain.prints("a.bin (not text");
    let odd =
        "    ````diff\n    @@ -0,0 +1,3 @@\n    +```\n    +# Approved\\u{1b}[2J\\r\n    +\tend\n";
    lab.tfbake("diff v1.tar v2.tar --patch --markdown").exits(1).prints(lines).prints(odd);

    let report = lab.tfbake("diff v1.tar v2.tar --patch --json").exits(1).json();
    let expected = serde_json::json!({ "name": "vpc/gone.txt", "change": "removed", "patch": "@@ -1 +0,0 @@\n-gone\n" });
    assert_eq!(report["modules"][0]["files"][1], expected);
}

#[test]
fn two_locks_are_compared_through_the_cache_or_it_is_said_that_they_are_not() {
    let lab = two_releases();
    lab.tfbake("diff v1.lock v2.lock").exits(1).prints("changed vpc/main.tf");
    lab.close();
    lab.tfbake("diff v1.lock v2.tar").exits(1).prints("its files are not compared");
}

#[test]
fn a_patch_does_not_show_a_file_that_is_no_longer_carried() {
    let lab = two_releases();
    build(&lab, "?ref=v2", "whole");
    let said = lab.tfbake("diff whole.tar v2.tar --patch").exits(1).prints("removed bank.tfvars");
    assert!(
        !said.prints("now carries vpc, instead of the whole repository").stdout.contains("OTHER")
    );
}
