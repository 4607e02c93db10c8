//! `lock-units` where several units link to one lock file.

use crate::support::Lab;
use crate::support::job::{tls, widget};

/// `prod` and `dev` share a file that pins widget 1.0.0, and `own` has none yet.
fn sharing(prod: &str, dev: &str) -> Lab {
    let lab = Lab::new();
    lab.write("prod/main.tf", widget("1.0.0"));
    lab.tfbake("lock-units").ok();
    lab.write("prod/main.tf", prod);
    lab.write("dev/main.tf", dev);
    lab.write("own/main.tf", tls());
    lab.sh("mv prod/.terraform.lock.hcl shared.lock.hcl
        for unit in prod dev; do ln -s ../shared.lock.hcl $unit/.terraform.lock.hcl; done")
        .ok();
    lab
}

#[test]
fn the_file_gets_the_newest_version_that_suits_them_all() {
    needs!("terraform");
    let lab = sharing(&widget(">= 1.0"), &widget("< 2.0"));
    lab.tfbake("lock-units --upgrade").ok().says("shared.lock.hcl is the lock file of dev, prod");
    assert!(lab.read("shared.lock.hcl").contains("version     = \"1.2.0\""));
    lab.tfbake("mirror").ok();
    for unit in ["prod", "dev"] {
        assert!(lab.path(unit).join(".terraform.lock.hcl").is_symlink());
        lab.offline("terraform", "init -lockfile=readonly").within(unit).ok();
    }
}

#[test]
fn a_file_that_cannot_serve_them_all_is_left_alone_and_the_others_are_written() {
    for (dev, words) in [
        (widget("~> 1.2"), "no one version suits them all"),
        (tls(), "only some of them need this provider"),
    ] {
        let lab = sharing(&widget("1.0.0"), &dev);
        let before = lab.read("shared.lock.hcl");
        lab.tfbake("lock-units --upgrade").exits(2).says("shared.lock.hcl").says(words);
        assert_eq!(lab.read("shared.lock.hcl"), before);
        assert!(lab.exists("own/.terraform.lock.hcl"));
    }
}

#[test]
fn a_run_on_one_of_them_changes_no_pin_of_the_other() {
    let lab = sharing(&widget("1.0.0"), &widget("~> 1.0"));
    let before = lab.read("shared.lock.hcl");
    lab.tfbake("lock-units dev --upgrade").exits(2).says("also the lock file of prod");
    lab.tfbake("lock-units --upgrade").within("dev").exits(2).says("shared.lock.hcl");
    lab.write("dev/main.tf", "");
    lab.tfbake("lock-units dev").ok();
    assert_eq!(lab.read("shared.lock.hcl"), before);

    lab.tfbake("lock-units prod --platform darwin_arm64").ok().prints("1 lock file written");
}

#[test]
fn an_excluded_unit_and_the_files_own_unit_keep_their_pins_too() {
    let lab = sharing(&widget("1.0.0"), &widget("~> 1.0"));
    let before = lab.read("shared.lock.hcl");
    lab.write("tfbake.toml", "exclude = ['prod']");
    lab.tfbake("lock-units --upgrade").exits(2).says("also the lock file of prod");

    lab.sh("rm tfbake.toml; mv shared.lock.hcl prod/.terraform.lock.hcl
        ln -sf ../prod/.terraform.lock.hcl dev/")
        .ok();
    lab.tfbake("lock-units dev --upgrade").exits(2).says("also the lock file of prod");
    assert_eq!(lab.read("prod/.terraform.lock.hcl"), before);
}
