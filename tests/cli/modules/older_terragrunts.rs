//! Older Terragrunts get every kind of baked module. The other tests use the newest.

use crate::support::Lab;
use crate::support::job::{calling, sourcing, widget};
use crate::support::library::{NET, saying};
use crate::support::site::{MODULE, Site, cloud, credentials};
use crate::support::tools::TERRAGRUNTS;

#[test]
fn each_kind_of_source_installs_and_a_changed_ref_reaches_a_warm_folder() {
    needs!("terraform", TERRAGRUNTS[0], TERRAGRUNTS[1]);
    let (lab, site) = (Lab::baking(), Site::start());
    lab.upstream.publish_module("acme/net/any", "1.0.0", &(saying("net") + &widget("1.2.0")));
    lab.commit(NET, &[("vpc/main.tf", &(saying("one") + &calling("acme/net/any")))], "v1");
    lab.commit(NET, &[("vpc/main.tf", &saying("two"))], "v2");
    let cases = [
        (format!("git::https://{NET}//vpc?ref=v1"), &["net", "one"][..]),
        (format!("git::https://{NET}//vpc?ref=v2&depth=1"), &["two"]),
        ("tfr:///acme/net/any?version=1.0.0".to_owned(), &["net"]),
        (format!("tfr://{MODULE}?version=1.0.0"), &["site"]),
        ("https://files.example/net-1.0.zip".to_owned(), &["site"]),
    ];
    let write_units = || {
        for (index, (source, _)) in cases.iter().enumerate() {
            lab.remove(&format!("live/{index}"));
            lab.write(&format!("live/{index}/terragrunt.hcl"), sourcing(source, ""));
        }
    };
    write_units();
    site.bake(&lab);
    lab.close();
    for (terragrunt, for_all) in [(TERRAGRUNTS[0], "run-all"), (TERRAGRUNTS[1], "run --all")] {
        write_units();
        lab.use_terragrunt(terragrunt);
        let job = |script: &str| lab.in_runner(script).env("TERRAGRUNT_NON_INTERACTIVE", "true");
        job(&format!("cd live; terragrunt {for_all} init")).ok().never_says("tfbake:");
        for (index, (source, words)) in cases.iter().enumerate() {
            assert_eq!(lab.words(&format!("live/{index}")), *words, "{terragrunt} {source}");
        }
        lab.replace("live/0/terragrunt.hcl", "v1", "v2");
        job("cd live/0; terragrunt init; terragrunt apply -auto-approve").ok().tells("\"two\"");
    }
}

#[test]
fn the_jobs_login_reaches_the_engine_below_each_terragrunt() {
    needs!("terraform", TERRAGRUNTS[0], TERRAGRUNTS[1], TERRAGRUNTS[2]);
    let (lab, site) = (Lab::new(), Site::start());
    lab.write("unit/main.tf", cloud("state.example") + &widget("1.2.0"));
    lab.write("unit/terragrunt.hcl", "");
    lab.tfbake("mirror").ok();
    lab.write("../home/.terraformrc", credentials("state.example"));
    for (terragrunt, cache) in TERRAGRUNTS.into_iter().flat_map(|it| [(it, "false"), (it, "true")])
    {
        lab.use_terragrunt(terragrunt);
        lab.remove("unit/.terraform unit/.terragrunt-cache unit/.terraform.lock.hcl");
        let job = site.reached_by(lab.in_runner("cd unit; terragrunt init"));
        job.env("TERRAGRUNT_PROVIDER_CACHE", cache).ok();
    }
}
