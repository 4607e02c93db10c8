//! Terragrunt's provider cache server, old and new, takes all from the mirror and asks no registry.

use crate::support::job::{calling, widget};
use crate::support::library::saying;
use crate::support::site::Site;
use crate::support::tools::{self, TERRAGRUNTS};
use crate::support::{Lab, Run, requiring};

/// Both spellings of the variable, and of the flag, turn it on.
fn init_with_cache(lab: &Lab, terragrunt: &str, by_flag: bool) -> Run {
    lab.use_terragrunt(terragrunt);
    lab.remove("unit/.terraform unit/.terragrunt-cache unit/.terraform.lock.hcl ../home/.cache");
    let (variable, flag) = match terragrunt {
        "terragrunt-0.67.16" => ("TERRAGRUNT_PROVIDER_CACHE", "--terragrunt-provider-cache"),
        _ => ("TG_PROVIDER_CACHE", "--provider-cache"),
    };
    let job = if by_flag {
        format!("terragrunt init {flag}")
    } else {
        format!("{variable}=true terragrunt init")
    };
    lab.in_runner(&job).within("unit")
}

#[test]
fn it_asks_no_public_registry_in_a_project_without_modules() {
    needs!("terraform", TERRAGRUNTS[0], TERRAGRUNTS[1], TERRAGRUNTS[2]);
    let (lab, site) = (Lab::with_widget(), Site::start());
    lab.write("unit/terragrunt.hcl", "");
    lab.tfbake("mirror").ok();
    for (terragrunt, by_flag) in TERRAGRUNTS.into_iter().flat_map(|it| [(it, false), (it, true)]) {
        site.reached_by(init_with_cache(&lab, terragrunt, by_flag)).ok().never_says("tfbake:");
        assert_eq!(site.gateway.take_heads(), [""; 0], "{terragrunt}");
    }
}

#[test]
fn a_baked_registry_module_installs_also_for_an_engine_that_is_named_by_its_path() {
    needs!("terraform", TERRAGRUNTS[0], TERRAGRUNTS[1], TERRAGRUNTS[2]);
    let (lab, site) = (Lab::baking(), Site::start());
    lab.upstream.publish_module("acme/net/any", "1.0.0", &(saying("net") + &widget("1.2.0")));
    lab.write("unit/main.tf", calling("acme/net/any"));
    lab.write("unit/terragrunt.hcl", "");
    lab.tfbake("mirror").ok();
    for terragrunt in TERRAGRUNTS {
        for engine in ["terraform".into(), tools::find("terraform").unwrap()] {
            let job = site.reached_by(init_with_cache(&lab, terragrunt, false));
            job.env("TG_TF_PATH", &engine).env("TERRAGRUNT_TFPATH", &engine).ok();
            assert_eq!(lab.words("unit"), ["net"]);
            // The helper's direct URL is a secret, and the cache server copies the CLI config.
            lab.sh("! grep -rE '127.0.0.1:[0-9]+/[0-9a-f]{32}/.tfbake' unit").ok();
            assert_eq!(site.gateway.take_heads(), [""; 0], "{terragrunt}");
        }
    }
}

#[test]
fn a_private_registry_that_cannot_be_reached_must_be_among_its_names() {
    needs!("terraform", TERRAGRUNTS[0], TERRAGRUNTS[1], TERRAGRUNTS[2]);
    let lab = Lab::new();
    let blocks = lab.upstream.cli_config().replace("registry.terraform.io", "private.example");
    lab.cli_config(&blocks);
    lab.write("unit/main.tf", requiring(&[("private.example/acme/widget", "1.2.0")]));
    lab.write("unit/terragrunt.hcl", "");
    lab.tfbake("mirror").ok();
    for (names, status) in [("private.example", 0), ("registry.terraform.io", 1)] {
        let check = lab.tfbake("check --against provider-mirror").env("TG_PROVIDER_CACHE", "1");
        check.env("TG_PROVIDER_CACHE_REGISTRY_NAMES", names).exits(status);
        for terragrunt in TERRAGRUNTS {
            init_with_cache(&lab, terragrunt, false)
                .env("TG_PROVIDER_CACHE_REGISTRY_NAMES", names)
                .env("TERRAGRUNT_PROVIDER_CACHE_REGISTRY_NAMES", names)
                .exits(status);
        }
    }
}
