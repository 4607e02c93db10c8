//! A lock or an inventory that one command refuses is refused by all that read it.

use crate::support::Lab;
use crate::support::library::calling_version;

const INVENTORY: &str = "provider-mirror/.tfbake/inventory.json";

fn mirrored_with_a_module() -> Lab {
    let lab = Lab::with_widget();
    lab.upstream.publish_module("acme/net/any", "1.0.0", "");
    lab.write("other/main.tf", calling_version("acme/net/any", "1.0.0"));
    lab.tfbake("mirror --modules bake").ok();
    lab
}

#[test]
fn a_lock_that_cannot_be_read_stops_every_command() {
    let lab = mirrored_with_a_module();
    let sound = lab.read("tfbake.lock");
    let readers = [
        "scan",
        "init",
        "outdated",
        "lock-units",
        "check --against provider-mirror",
        "check --locked",
        "mirror --locked",
    ];
    for damage in ["[[[\n", "<<<<<<< HEAD\n=======\n>>>>>>> other\n"] {
        lab.write("tfbake.lock", format!("{sound}{damage}"));
        for command in readers {
            lab.tfbake(command).exits(2).says("tfbake.lock");
        }
    }
    lab.tfbake("mirror").ok().says("merge conflict");
    assert_eq!(lab.read("tfbake.lock"), sound);

    lab.run("ln", "-sf nowhere tfbake.lock").ok();
    for command in readers.into_iter().chain(["mirror"]) {
        lab.tfbake(command).exits(2).says("tfbake.lock is a link that leads nowhere");
    }
}

#[test]
fn an_inventory_that_cannot_be_read_is_not_taken_for_none() {
    let lab = mirrored_with_a_module();
    let readers = [
        "mirror",
        "mirror --offline",
        "lock-units",
        "scan",
        "check --locked",
        "check --against provider-mirror",
    ];
    for damage in ["echo '{' >", "mkdir", "ln -s nowhere"] {
        lab.sh(&format!("rm -rf {INVENTORY}; {damage} {INVENTORY}")).ok();
        for command in readers {
            lab.tfbake(command).exits(2).says("inventory.json");
        }
        lab.tfbake("exec -- true").exits(126).says("inventory.json");
    }
    lab.remove(INVENTORY);
    lab.tfbake("mirror").ok();
    lab.tfbake("verify provider-mirror").ok();
}
