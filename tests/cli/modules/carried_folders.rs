//! A baked repository holds the folders in use, and nothing else.

use crate::support::Lab;
use crate::support::job::{calling, sourcing};
use crate::support::library::{NET, calling_version, saying};

const OTHERS: (&str, &str) = ("customers/bank.tfvars", "OTHER-CUSTOMER");

fn source(folder: &str, revision: &str) -> String {
    format!("git::https://{NET}//{folder}?ref={revision}")
}

/// Its folders `a` and `b` say their names at `v1`, and `unit-a` calls the first.
fn two_folders() -> (Lab, String) {
    let lab = Lab::baking();
    let files = [("a/main.tf", &*saying("a")), ("b/main.tf", &saying("b")), OTHERS];
    let commit = lab.commit(NET, &files, "v1");
    lab.write("unit-a/main.tf", calling(&source("a", "v1")));
    (lab, commit)
}

#[track_caller]
fn assert_nothing_else_has_crossed(lab: &Lab) {
    for word in ["OTHER-CUSTOMER", "customers", "unused.git"] {
        lab.assert_stored_nowhere(word, &["."]);
        assert!(!lab.objects_of_clones(".").contains(word), "{word}");
    }
}

#[test]
fn apply_reads_what_it_does_online_through_links_attributes_and_submodules() {
    needs!("terraform", "terragrunt");
    let lab = Lab::baking();
    lab.commit("git.example/org/lib.git", &[("label/main.tf", &saying("label")), OTHERS], "");
    lab.commit("git.example/org/unused.git", &[OTHERS], "");
    lab.in_repository(
        NET,
        "for it in lib unused; do git submodule add -q https://git.example/org/$it.git vendor/$it; done
        mkdir vpc; ln -s ../common/hop vpc/linked.txt; mkdir common; ln -s word.txt common/hop",
    );
    let reads = r#"output "a" {
      value = "${file("${path.module}/linked.txt")} ${filebase64("${path.module}/a.bat")} ${module.m.word}"
    }
    "#;
    let main = reads.to_owned() + &calling("../vendor/lib/label");
    let files = [("vpc/main.tf", &*main), ("vpc/a.bat", "a\n"), ("common/word.txt", "linked")];
    let commit = lab.commit(
        NET,
        &[&files[..], &[(".gitattributes", "*.bat eol=crlf"), OTHERS]].concat(),
        "v1",
    );
    let output = "output \"a\" {\n  value = module.m.a\n}\n";
    lab.upstream.publish_module_at("acme/net/any", "1.0.0", &source("vpc", "v1"));
    lab.write("tag/main.tf", calling(&source("vpc", "v1")) + output);
    lab.write("short/main.tf", calling(&source("vpc", &commit[..8])) + output);
    lab.write("registry/main.tf", calling("acme/net/any") + output);
    lab.write("commit/terragrunt.hcl", sourcing(&source("vpc", &commit), ""));
    lab.tfbake("mirror").ok().prints("common/hop, common/word.txt, vendor/lib/label, vpc");
    lab.close();
    let apply = "apply -auto-approve -no-color";
    for unit in ["tag", "short", "registry"] {
        let job = format!("cd {unit}; terraform init; terraform {apply}");
        lab.in_runner(&job).ok().prints("linked YQ0K label").never_says("tfbake:");
    }
    lab.in_runner(&format!("cd commit; terragrunt {apply}")).ok().tells("linked YQ0K label");
    lab.sh("git -C tag/.terraform/modules/m fsck --strict").ok();
    assert_nothing_else_has_crossed(&lab);
}

#[test]
fn what_is_not_carried_cannot_stop_a_run_that_bakes_or_one_that_does_not() {
    let lab = Lab::baking();
    let pointer =
        format!("version https://git-lfs.github.com/spec/v1\noid sha256:{}\n", "0".repeat(64));
    lab.in_repository(NET, "ln -s /usr/bin/env python");
    lab.commit(NET, &[("a/main.tf", &saying("a")), ("docs/a.png", &pointer)], "");
    lab.in_repository(
        NET,
        r#"tree=$(git rev-parse HEAD:docs)
        for level in 1 2 3 4 5 6; do
          tree=$(for i in 0 1 2 3 4 5 6 7 8 9; do printf '040000 tree %s\td%s\n' $tree $i; done | git mktree)
        done
        tree=$( (git ls-tree HEAD; printf '040000 tree %s\tmany\n160000 commit %s\tlost\n' $tree $(git rev-parse HEAD)) | git mktree)
        git tag v1 $(git commit-tree -m more $tree)"#,
    );
    lab.upstream.publish_module_at("acme/net/any", "1.0.0", &source("a", "v1"));
    lab.write(
        "unit/main.tf",
        calling(&source("a", "v1")) + &calling_version("acme/net/any", "1.0.0"),
    );
    lab.tfbake("mirror --modules skip").ok();
    lab.tfbake("mirror").ok().prints("2 modules");
}

#[test]
fn a_pin_gains_and_loses_folders_at_its_own_commit_and_with_the_same_bytes() {
    let (lab, commit) = two_folders();
    lab.tfbake("mirror").ok();
    let with_a = lab.read("tfbake.lock");
    lab.commit(NET, &[("b/main.tf", &saying("moved"))], "v1");

    lab.write("unit-b/main.tf", calling(&source("b", "v1")));
    let lack = "git.example/org/net v1 is needed with b, and";
    lab.tfbake("check --against provider-mirror").exits(1).prints(lack).prints("unit-b/main.tf:2");
    lab.tfbake("mirror --locked").exits(1).says(lack);
    lab.tfbake("mirror").ok().says("now carries a, b, instead of a");
    assert!(lab.read("tfbake.lock").contains(&commit));
    lab.remove("../cache provider-mirror");
    lab.tfbake("mirror --locked").ok();

    // A run that sees a part of the project keeps the folders of the rest.
    lab.tfbake("mirror unit-a").ok();
    assert_eq!(lab.carried(), ["a b"]);
    lab.remove("unit-b ../git ../cache");
    lab.tfbake("check --locked").exits(1).prints("would remove: b of the module");
    lab.tfbake("mirror --offline").ok().says("now carries a, instead of a, b");
    assert_eq!(lab.read("tfbake.lock"), with_a);
}

#[test]
fn an_upgrade_of_a_part_of_the_project_keeps_the_folders_of_the_rest() {
    let (lab, _) = two_folders();
    lab.write("unit-b/main.tf", calling(&source("b", "v1")));
    lab.tfbake("mirror").ok();
    let moved = lab.commit(NET, &[], "v1");
    lab.tfbake("mirror unit-a --upgrade").ok().says(&moved[..12]);
    lab.tfbake("check --locked").ok();
}

#[test]
fn the_launcher_names_a_folder_that_the_mirror_lacks() {
    needs!("terraform", "terragrunt");
    let (lab, _) = two_folders();
    lab.tfbake("mirror").ok();
    lab.close();
    lab.write("unit-a/inner/main.tf", calling(&source("b", "v1")));
    let computed =
        format!("locals {{\n  name = \"b\"\n}}\n{}", sourcing(&source("${local.name}", "v1"), ""));
    lab.write("wrapped/terragrunt.hcl", computed);
    lab.in_runner("cd unit-a; terraform init").ok().never_says("tfbake:");
    for job in [
        "terraform -chdir=unit-a/inner init",
        "cd wrapped; terragrunt init",
        "terragrunt run --all init",
    ] {
        let said = lab.in_runner(job).exits(1).says("tfbake: module not in mirror");
        said.says("git.example/org/net v1 is needed with b, and the mirror").says("has only a");
    }
}

#[test]
fn terragrunts_store_never_has_a_part_under_the_upstream_commit() {
    needs!("terraform", "terragrunt");
    let (lab, commit) = two_folders();
    let init = "terragrunt init --experiment cas";
    for revision in ["v1", &commit, &commit[..8]] {
        lab.write("wrapped/terragrunt.hcl", sourcing(&source("a", revision), ""));
        lab.tfbake("mirror").ok();
        lab.in_runner(&format!("cd wrapped; {init}")).ok().never_says("WARN");
        assert_nothing_else_has_crossed(&lab);
        lab.write("wrapped/terragrunt.hcl", sourcing(&source("b", revision), ""));
        lab.sh(&format!("cd wrapped; TG_TF_PATH=terraform {init}")).ok();
        assert!(lab.words("wrapped").contains(&"b".to_owned()));
        lab.remove("wrapped ../home/.cache");
    }
}

#[test]
fn the_cache_has_a_repository_once_and_a_damaged_copy_is_fetched_again() {
    const SIZE: usize = 1 << 20;
    let (lab, _) = two_folders();
    lab.write(&format!("../git/{NET}/assets.bin"), crate::support::noise(SIZE));
    for index in 2..6 {
        lab.commit(NET, &[("a/main.tf", &saying(&index.to_string()))], &format!("v{index}"));
        lab.write(&format!("unit-{index}/main.tf"), calling(&source("a", &format!("v{index}"))));
        lab.tfbake("mirror").ok();
    }
    lab.tfbake("mirror --modules skip").ok();
    let bytes = lab.tfbake("cache --json").ok().json()["bytes"].as_u64().unwrap() as usize;
    assert!((SIZE..SIZE * 3 / 2).contains(&bytes), "{bytes}");

    lab.write("unit-b/main.tf", calling(&source("b", "v1")));
    lab.tfbake("mirror --offline").ok().says("now carries a, b");

    lab.sh("for it in ../cache/*/repositories/*/objects/pack/*.pack; do rm $it; echo >$it; done")
        .ok();
    lab.write("unit-b/main.tf", calling(&source("b", "v2")));
    lab.tfbake("mirror").ok();
}

#[test]
fn a_shared_directory_does_not_lose_another_projects_folder_in_silence() {
    let (lab, _) = two_folders();
    lab.tfbake("mirror --mirror ../shared").ok();
    lab.write("../other/main.tf", calling(&source("b", "v1")));
    let other = |command: &str| lab.tfbake(command).within("../other");
    other("mirror --mirror ../shared").exits(2).says("has a of git.example/org/net v1");
    other("mirror").ok();
    other("copy provider-mirror ../shared").ok().says("no longer has a of the module");

    let both = format!("[[module]]\nsource = '{NET}'\ninclude = ['a', 'b']");
    lab.write("tfbake.toml", &both);
    lab.write("../other/tfbake.toml", &both);
    lab.tfbake("mirror --mirror ../shared").ok().never_says("warning");
    other("mirror --mirror ../shared").ok().never_says("warning");
}

#[test]
fn a_path_that_a_unit_newly_needs_is_named_and_then_reaches_a_warm_folder() {
    needs!("terraform", "terragrunt");
    let lab = Lab::baking();
    let module = "variable \"site\" {}\noutput \"a\" {\n  value = one(fileset(\"${path.module}/../${var.site}\", \"*\"))\n}\n";
    lab.commit(NET, &[("a/main.tf", module), ("east/in-east", ""), ("west/in-west", "")], "v1");
    let source = source("a", "v1");
    let choose = |site: &str| {
        let call = format!("module \"m\" {{\n  source = \"{source}\"\n  site = \"{site}\"\n}}\n");
        lab.write("plain/main.tf", call + "output \"a\" {\n  value = module.m.a\n}\n");
        lab.write(
            "wrapped/terragrunt.hcl",
            sourcing(&source, "") + &format!("inputs = {{ site = \"{site}\" }}"),
        );
    };
    let each_job_tells = |words: &str| {
        for job in ["cd plain; terraform init; terraform plan", "cd wrapped; terragrunt plan"] {
            lab.in_runner(job).ok().tells(words);
        }
    };
    choose("east");
    lab.tfbake("mirror").ok();
    each_job_tells("in-east");
    choose("west");
    each_job_tells("v1 is needed with west");
    lab.tfbake("mirror").ok();
    each_job_tells("in-west");
    choose("east");
    lab.write("tfbake.toml", format!("[[module]]\nsource = '{NET}'\ninclude = ['**']"));
    lab.tfbake("mirror").ok();
    each_job_tells("in-east");
}
