//! Baked git modules, installed by the real programs with their repositories gone.

use crate::support::Lab;
use crate::support::job::{calling, sourcing, widget};
use crate::support::library::{NET, saying, stack_unit};

/// The folder `vpc` says "one" at `v1`, "two" at the branch `release/2`, and "tip" on `main`.
/// Gives the first commit.
fn three_commits(lab: &Lab) -> String {
    let first = lab.commit(NET, &[("vpc/main.tf", &saying("one"))], "v1");
    lab.commit(NET, &[("vpc/main.tf", &saying("two"))], "");
    lab.in_repository(NET, "git branch release/2");
    lab.commit(NET, &[("vpc/main.tf", &saying("tip"))], "");
    first
}

#[test]
fn every_spelling_installs_in_each_program_under_a_jobs_own_rules() {
    needs!("terraform", "tofu", "terragrunt");
    let lab = Lab::baking();
    let first = three_commits(&lab);
    lab.commit("github.com/org/label.git", &[("main.tf", &saying("label"))], "v1");
    let cases = [
        (format!("git::https://{NET}//vpc?ref=v1"), "one"),
        (format!("git::https://{NET}//vpc?ref={first}"), "one"),
        (format!("git::https://{NET}//vpc?ref={}", &first[..8]), "one"),
        (format!("git::https://{NET}//vpc?ref=refs/tags/v1"), "one"),
        (format!("git::https://{NET}//vpc?ref=origin/main"), "tip"),
        (format!("git::https://{NET}//vpc?ref=main&depth=1"), "tip"),
        (format!("git::https://{NET}//vpc?depth=1"), "tip"),
        ("git::https://git.example/org/net//vpc".to_owned(), "tip"),
        ("git::ssh://git@git.example:2222/org/net.git//vpc?ref=release/2".to_owned(), "two"),
        ("git@git.example:org/net.git//vpc?ref=v1".to_owned(), "one"),
        ("github.com/org/label?ref=v1".to_owned(), "label"),
    ];
    let mut job =
        "git config --global url.https://ci:inner@git.example/.insteadOf https://git.example/
        git config --global protocol.allow never\n"
            .to_owned();
    for (index, (source, _)) in cases.iter().enumerate() {
        lab.write(&format!("terraform/{index}/main.tf"), calling(source));
        lab.write(&format!("tofu/{index}/main.tf"), calling(source));
        lab.write(&format!("terragrunt/{index}/terragrunt.hcl"), sourcing(source, ""));
        job += &format!("terraform -chdir=terraform/{index} get; tofu -chdir=tofu/{index} get\n");
    }
    lab.tfbake("mirror").ok().never_says("warning");
    lab.close();
    lab.in_runner(&(job + "cd terragrunt; terragrunt run --all init"))
        .ok()
        .never_says("not in mirror");
    for (index, (source, word)) in cases.iter().enumerate() {
        for program in ["terraform", "tofu", "terragrunt"] {
            assert_eq!(lab.words(&format!("{program}/{index}")), [*word], "{source} in {program}");
        }
    }
}

#[test]
fn a_depth_works_under_terragrunt_where_no_default_branch_is_baked() {
    needs!("terraform", "terragrunt");
    let lab = Lab::baking();
    let tip = lab.commit(NET, &[("vpc/main.tf", &saying("tip"))], "v1");
    let revisions = ["main", "v1", &tip];
    for revision in revisions {
        let source = format!("git::https://{NET}//vpc?ref={revision}&depth=1");
        lab.write(&format!("{revision}/terragrunt.hcl"), sourcing(&source, ""));
    }
    lab.tfbake("mirror").ok();
    lab.close();
    lab.in_runner("terragrunt run --all init").ok();
    assert_eq!(revisions.map(|unit| lab.words(unit)), [["tip"]; 3]);
}

#[test]
fn a_token_is_stored_nowhere_and_the_job_may_have_another() {
    needs!("terraform", "terragrunt");
    let lab = Lab::baking();
    three_commits(&lab);
    let source = format!("git::https://ci:${{get_env(\"TOKEN\")}}@{NET}//vpc?ref=v1");
    lab.write("unit/terragrunt.hcl", sourcing(&source, ""));
    lab.tfbake("mirror").env("TOKEN", "outer-secret").ok().never_says("outer-secret");
    lab.assert_stored_nowhere("outer-secret", &[".", "../cache"]);
    lab.close();
    lab.in_runner("cd unit; terragrunt init").env("TOKEN", "inner-secret").ok();
    assert_eq!(lab.words("unit"), ["one"]);
}

#[test]
fn a_changed_ref_reaches_a_warm_folder() {
    needs!("terraform", "terragrunt");
    let lab = Lab::baking();
    three_commits(&lab);
    let source = |revision: &str| format!("git::https://{NET}//vpc?ref={revision}");
    lab.write("a/terragrunt.hcl", sourcing(&source("v1"), ""));
    lab.write("b/main.tf", calling(&source("main")));
    lab.tfbake("mirror").ok();
    lab.close();
    let job = "(cd a; terragrunt init); terraform -chdir=b init -upgrade";
    lab.in_runner(job).ok();
    lab.write("a/terragrunt.hcl", sourcing(&source("main"), ""));
    lab.write("b/main.tf", calling(&source("v1")));
    lab.in_runner(job).ok();
    assert_eq!([lab.words("a"), lab.words("b")], [["tip"], ["one"]]);
}

/// `v1` of its repository has a submodule by a relative URL, which has one on another host.
pub fn with_submodules() -> Lab {
    let lab = Lab::baking();
    for earlier_and_later in ["old", "inner"] {
        lab.commit(
            "github.com/org/inner.git",
            &[("main.tf", &(saying(earlier_and_later) + &widget("1.0.0")))],
            "",
        );
    }
    lab.in_repository(
        "git.example/org/middle.git",
        "git submodule add -q git@github.com:org/inner.git inner",
    );
    lab.commit("git.example/org/middle.git", &[("main.tf", &calling("./inner"))], "");
    lab.in_repository(
        NET,
        "git submodule add -q https://git.example/org/middle.git middle
        git config -f .gitmodules submodule.middle.url ../middle.git",
    );
    lab.commit(NET, &[("main.tf", &calling("./middle"))], "v1");
    lab
}

#[test]
fn submodules_arrive_at_any_depth_and_by_any_url() {
    needs!("terraform", "terragrunt");
    let lab = with_submodules();
    lab.write("a/main.tf", calling(&format!("git::https://{NET}?ref=v1")));
    lab.write("b/main.tf", calling(&format!("git::https://{NET}?ref=v1&depth=1")));
    lab.write("c/terragrunt.hcl", sourcing(&format!("git::https://{NET}?ref=v1"), ""));
    lab.write("d/terragrunt.hcl", sourcing(&format!("git::https://{NET}//.?ref=v1"), ""));
    lab.tfbake("mirror").ok().prints("acme/widget");
    lab.close();
    let job = "terraform -chdir=a init; terraform -chdir=b init; cd c; terragrunt init
        cd ../d; terragrunt init --experiment cas";
    lab.in_runner(job).ok();
    for unit in ["a", "b", "c", "d"] {
        assert_eq!(lab.words(unit), ["inner"], "{unit}");
    }
}

#[test]
fn a_stack_of_remote_units_runs_with_and_without_terragrunts_store() {
    needs!("terraform", "terragrunt");
    let lab = Lab::baking();
    let unit = sourcing(&format!("git::https://{NET}//modules/vpc?ref=v1"), "");
    let module = saying("vpc") + &widget("1.2.0");
    lab.commit(NET, &[("units/vpc/terragrunt.hcl", &unit), ("modules/vpc/main.tf", &module)], "v1");
    let source = format!("git::https://{NET}//units/vpc?ref=v1");
    let block = |index| stack_unit(&format!("u{index}"), &source);
    lab.write("live/terragrunt.stack.hcl", (0..6).map(block).collect::<String>());
    lab.tfbake("mirror").ok();
    lab.close();
    for flags in ["", "--experiment cas"] {
        lab.remove("live/.terragrunt-stack");
        lab.in_runner(&format!("cd live; terragrunt stack run init {flags}"))
            .ok()
            .never_says("WARN");
        assert_eq!(lab.words("live/.terragrunt-stack/u5"), ["vpc"]);
    }
}

#[test]
fn what_the_mirror_lacks_is_named_and_never_installed_empty() {
    needs!("terraform", "tofu", "terragrunt");
    let lab = Lab::baking();
    three_commits(&lab);
    lab.write("unit/main.tf", calling(&format!("git::https://{NET}//vpc?ref=v1")));
    lab.tfbake("mirror").ok();
    lab.close();
    for (source, lack) in [
        (format!("git::https://{NET}?ref=v2"), "git.example/org/net v2"),
        (format!("git::https://{NET}?ref=v2&depth=1"), "git.example/org/net v2"),
        (format!("git::https://ci:s3cret@{NET}"), "git.example/org/net HEAD"),
        ("git::https://git.example/org/net-live.git?ref=v1".to_owned(), "git.example/org/net-live"),
    ] {
        lab.write("unit/main.tf", calling(&source));
        lab.write("wrapped/terragrunt.hcl", sourcing(&source, ""));
        for job in
            ["terraform -chdir=unit get", "tofu -chdir=unit get", "cd wrapped; terragrunt init"]
        {
            let said = lab.in_runner(job).exits(1).says(&format!("module not in mirror: {lack}"));
            let note = said.says("tfbake build").stderr;
            assert!(
                note.contains("has it at v1") || note.contains("only git.example/org/net v1"),
                "{note}"
            );
        }
    }
}

#[test]
fn a_checkout_of_a_baked_repository_is_left_alone() {
    needs!("terraform", "terragrunt");
    let lab = Lab::baking();
    three_commits(&lab);
    let hook = "before_hook \"pull\" {\n commands = [\"init\"]\n execute = [\"git\", \"-C\", get_env(\"CHECKOUT\"), \"pull\", \"-q\"]\n}";
    lab.write("unit/terragrunt.hcl", sourcing(&format!("git::https://{NET}//vpc?ref=main"), hook));
    lab.run("git", &format!("clone -q https://{NET} ../checkout")).ok();
    lab.tfbake("mirror").env("CHECKOUT", "").ok();
    lab.commit(NET, &[("vpc/main.tf", &saying("newer"))], "");
    lab.in_runner("cd unit; terragrunt init").env("CHECKOUT", lab.path("../checkout")).ok();
    assert_eq!([lab.words("unit"), lab.words("../checkout")], [["tip"], ["newer"]]);
}

#[test]
fn a_pack_is_sound_to_git_and_keeps_modes_links_and_odd_names() {
    needs!("terraform");
    let lab = Lab::baking();
    lab.write(&format!("../git/{NET}/large.bin"), crate::support::noise(3 * 0xffff));
    lab.in_repository(NET, "touch empty 'é \"x\"' run.sh; chmod +x run.sh; ln -s real.txt main.tf");
    lab.commit(NET, &[("real.txt", &widget("1.0.0"))], "");
    lab.commit(NET, &[], "v1");
    lab.write("unit/main.tf", calling(&format!("git::https://{NET}?ref=v1")));
    lab.tfbake("mirror").ok().prints("acme/widget");
    let compare = format!(
        "git diff --exit-code; git fsck --strict; diff -r -x .git . ../../../../../git/{NET}"
    );
    lab.in_runner(&format!(
        "cd unit; terraform get; cd .terraform/modules/m; test -x run.sh; {compare}"
    ))
    .ok();
}

#[test]
fn what_cannot_be_carried_faithfully_stops_the_run_whatever_is_waived() {
    let lab = Lab::baking();
    let pointer = format!(
        "version https://git-lfs.github.com/spec/v1\noid sha256:{}\nsize 9\n",
        "0".repeat(64)
    );
    let first = lab.commit(NET, &[("main.tf", "")], "release");
    lab.commit(NET, &[("data/big.zip", &pointer)], "lfs");
    lab.upstream.publish_module_at("acme/net/any", "1.0.0", &format!("git::https://{NET}?ref=lfs"));
    lab.in_repository(
        NET,
        "git rm -qr data; git tag both release; git branch both release; git submodule add -q $PWD self",
    );
    lab.commit(NET, &[], "local");
    let git = |revision: &str| format!("git::https://{NET}?ref={revision}");
    for (sources, why) in [
        (vec![git("lfs")], "data/big.zip is a Git LFS pointer"),
        (vec!["acme/net/any".to_owned()], "data/big.zip is a Git LFS pointer"),
        (vec![git("local")], "its submodule self is a folder of this machine"),
        (vec![git("main~2")], "not the name of a branch, tag or commit"),
        (vec![git(&format!("{first}&depth=1"))], "only a branch or a tag"),
        (vec![git("both&depth=1")], "both a branch and a tag"),
    ] {
        for (index, source) in sources.iter().enumerate() {
            lab.write(&format!("unit{index}/main.tf"), calling(source));
        }
        lab.tfbake("mirror --allow-unresolved").exits(2).says(why).says("hint:");
        assert!(!lab.exists("tfbake.lock"));
    }
}

#[test]
fn a_local_repository_and_a_reachable_host_are_read_and_not_baked() {
    let lab = Lab::baking();
    lab.commit(NET, &[("main.tf", &widget("1.0.0"))], "v1");
    lab.write("a/main.tf", calling(&format!("git::https://{NET}?ref=v1")));
    lab.write("b/terragrunt.hcl", sourcing(&format!("git::../../git/{NET}"), ""));
    lab.tfbake("mirror").ok().prints("and 1 module in");
    lab.write("tfbake.toml", "modules = 'bake'\nreachable_hosts = ['git.example']");
    lab.tfbake("mirror").ok().prints("1 package in").never_says("warning");
    assert!(!lab.read("tfbake.lock").contains("[[module]]"));
    lab.tfbake("verify provider-mirror").ok().never_says("module");
}

#[test]
fn a_repository_is_asked_once_for_all_its_refs_and_not_at_all_once_they_are_pinned() {
    let lab = Lab::baking();
    for index in 0..5 {
        lab.commit(NET, &[("main.tf", &saying(&index.to_string()))], &format!("v{index}"));
        lab.write(
            &format!("a{index}/main.tf"),
            calling(&format!("git::https://{NET}?ref=v{index}")),
        );
        lab.write(
            &format!("b{index}/terragrunt.hcl"),
            sourcing(&format!("git::https://{NET}?ref=v{index}"), ""),
        );
    }
    let fetches = |flags: &str| {
        lab.write("../trace", "");
        lab.tfbake(&format!("mirror {flags}")).env("GIT_TRACE", lab.path("../trace")).ok();
        lab.read("../trace").matches("built-in: git fetch").count()
    };
    assert_eq!([fetches("--modules skip"), fetches(""), fetches("")], [1, 1, 0]);
    lab.remove("../cache");
    assert_eq!(fetches("--locked"), 0, "the mirror has them");
    lab.remove("../cache provider-mirror");
    assert_eq!(fetches("--locked"), 1);
}

#[test]
fn a_reachable_host_does_not_excuse_a_repository_that_is_baked() {
    let lab = Lab::baking();
    three_commits(&lab);
    lab.write("a/main.tf", calling(&format!("git::https://{NET}//vpc?ref=v1")));
    lab.tfbake("mirror").ok();
    lab.write("tfbake.toml", "modules = 'bake'\nreachable_hosts = ['git.example:2222']");
    lab.write("b/main.tf", calling("git::ssh://git@git.example:2222/org/net.git//vpc?ref=main"));
    lab.tfbake("check --against provider-mirror").exits(1).prints("net main is not in");
    lab.remove("tfbake.lock");
    lab.tfbake("mirror").ok().prints("2 modules");
    lab.tfbake("mirror --locked").ok().prints("2 modules");
}

#[test]
fn a_unit_gets_its_own_ref_alone_and_one_ref_may_lie_below_another() {
    needs!("terraform", "terragrunt");
    let lab = Lab::baking();
    lab.commit(NET, &[("main.tf", &saying("stable"))], "modules/vpc/v1.0.0");
    lab.commit(NET, &[("main.tf", &saying("edge"))], "");
    lab.in_repository(NET, "git branch modules/vpc");
    let source = |revision: &str| format!("git::https://{NET}?ref={revision}");
    lab.write("stable/main.tf", calling(&source("modules/vpc/v1.0.0")));
    lab.write("edge/terragrunt.hcl", sourcing(&source("modules/vpc"), ""));
    lab.tfbake("mirror").ok();
    lab.close();
    lab.in_runner("terraform -chdir=stable get; cd edge; terragrunt init").ok();
    for (unit, other) in [("stable", "edge"), ("edge", "stable")] {
        let objects = lab.objects_of_clones(unit);
        assert!(objects.contains(&saying(unit)) && !objects.contains(&saying(other)), "{unit}");
    }
}
