//! The hooks of `.pre-commit-hooks.yaml`, under the real pre-commit and a real `git commit`.

use crate::support::Lab;
use crate::support::job::{calling, tls};
use crate::support::library::{NET, saying};

fn with_hook(id: &str) -> Lab {
    let lab = Lab::baking();
    lab.copy_in(".pre-commit-hooks.yaml", "../git/hooks/.pre-commit-hooks.yaml");
    let revision = lab.commit("hooks", &[], "");
    let hooks = lab.path("../git/hooks").canonicalize().unwrap();
    let config =
        format!("repos: [{{repo: {}, rev: '{revision}', hooks: [{{id: {id}}}]}}]", hooks.display());
    lab.write(".pre-commit-config.yaml", config);
    lab.commit(NET, &[("main.tf", &saying("net"))], "v1");
    lab.write("net/main.tf", calling(&format!("git::https://{NET}?ref=v1")));
    lab.sh("git init -q; pre-commit install; tfbake lock; git add .; git commit -m first").ok();
    lab.remove("../cache");
    lab.write("tls/main.tf", tls());
    lab
}

#[test]
fn check_stops_a_commit_whose_lock_is_out_of_date() {
    needs!("pre-commit");
    let lab = with_hook("tfbake-check");
    lab.sh("git add .; git commit -m tls").exits(1).says("provider not in mirror");
    lab.sh("tfbake lock; git commit --all -m tls").ok();
}

#[test]
fn lock_updates_the_lock_and_leaves_the_index_alone() {
    needs!("pre-commit");
    let lab = with_hook("tfbake-lock");
    lab.sh("git add .; git commit -m tls").exits(1).says("files were modified");
    assert_eq!(lab.run("git", "status --short").ok().stdout, " M tfbake.lock\nA  tls/main.tf\n");
    lab.sh("git commit --all -m tls; tfbake check --locked").ok();
}
