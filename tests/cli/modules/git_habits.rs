//! How other versions of Terragrunt, and some machines, use git. A script makes the calls that the
//! source of such a version shows, as conda-forge does not have it.

use super::baked_git::with_submodules;
use crate::support::Lab;
use crate::support::job::calling;
use crate::support::library::{NET, saying};

fn baked_with_submodules() -> Lab {
    let lab = with_submodules();
    lab.write("unit/main.tf", calling(&format!("git::https://{NET}?ref=v1")));
    lab.tfbake("mirror").ok();
    lab.close();
    lab
}

/// Terragrunt does this from 1.0.8.
#[test]
fn a_store_fetches_each_submodule_by_its_own_url() {
    let lab = baked_with_submodules();
    lab.write_script(
        "../bin/terragrunt",
        &format!(
            "set -e; for name in top middle inner other; do git init -q --bare $name; done
            git -C top fetch --depth 1 --no-tags -- https://{NET} v1
            middle=$(git -C top ls-tree FETCH_HEAD middle | cut -c15-54)
            git -C middle fetch -- https://git.example/org/middle.git '+refs/*:refs/*'
            inner=$(git -C middle ls-tree $middle inner | cut -c15-54)
            git -C inner fetch -- git@github.com:org/inner.git '+refs/*:refs/*'
            git -C inner cat-file -p $inner:main.tf
            ! git -C other fetch -- https://git.example/org/other.git '+refs/*:refs/*'"
        ),
    );
    lab.in_runner("terragrunt init").ok().prints(&saying("inner"));
}

/// git's own switch for its tests stands in for a share that maps owners.
#[test]
fn submodules_arrive_in_a_folder_that_shows_another_owner() {
    needs!("terraform");
    let lab = baked_with_submodules();
    lab.run("git", "config --global safe.directory *").ok();
    lab.in_runner("terraform -chdir=unit init").env("GIT_TEST_ASSUME_DIFFERENT_OWNER", "1").ok();
    assert_eq!(lab.words("unit"), ["inner"]);
}

/// Terragrunt does this up to 0.59.
#[test]
fn a_kept_clone_goes_to_another_ref_by_way_of_its_default_branch() {
    for (refs, wanted, word) in [
        (["v1", "v2"], "v2", Some("two")),
        (["v1", ""], "", Some("newest")),
        (["v1", "v2"], "", None),
    ] {
        let lab = Lab::baking();
        for (word, tag) in [("one", "v1"), ("two", "v2"), ("newest", "")] {
            lab.commit(NET, &[("main.tf", &saying(word))], tag);
        }
        for (index, name) in refs.iter().enumerate() {
            let query = if name.is_empty() { String::new() } else { format!("?ref={name}") };
            lab.write(&format!("{index}/main.tf"), calling(&format!("git::https://{NET}{query}")));
        }
        lab.tfbake("mirror").ok();
        lab.close();
        lab.write_script(
            "../bin/terragrunt",
            &format!(
                "set -e; git clone -- https://{NET} kept; cd kept; git checkout v1
                default=$(git branch -r --points-at refs/remotes/origin/HEAD | sed -n 's|.* -> origin/||p')
                git checkout ${{default:-master}}; git pull --ff-only
                test -z \"$1\" || git checkout $1
                git submodule update --init --recursive"
            ),
        );
        let job = lab.in_runner(&format!("terragrunt {wanted}"));
        match word {
            Some(_) => job.ok().never_says("tfbake: module not"),
            None => job.exits(128).says("module not in mirror"),
        };
        assert_eq!(lab.words("kept"), Vec::from_iter(word));
    }
}
