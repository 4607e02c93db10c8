//! The launcher adds the mirror to the job's own CLI config, and hides nothing of it.

use super::launcher::baked;
use crate::support::job::{calling, widget};
use crate::support::site::{MODULE, Site, TOKEN, cloud, credentials};
use crate::support::{Lab, Run};

const HOST: &str = "state.example";

/// Its unit has a provider, and its state on a host that wants a login.
fn with_cloud() -> (Lab, Site) {
    let lab = Lab::with_widget();
    lab.write("unit/state.tf", cloud(HOST));
    lab.tfbake("mirror --engine terraform,opentofu").ok();
    lab.take_requests();
    (lab, Site::start())
}

/// The job as in an image, and under `exec` on a machine that names no CLI config.
fn both_ways(lab: &Lab, script: &str) -> [Run; 2] {
    let under_exec = lab.tfbake("exec -- sh -ec").arg(script).without("TF_CLI_CONFIG_FILE");
    [lab.in_runner(script), under_exec]
}

#[test]
fn every_command_has_the_login_from_wherever_the_engine_would_take_it() {
    needs!("terraform", "tofu");
    let (lab, site) = with_cloud();
    let json = format!("{{\"credentials\": {{\"{HOST}\": {{\"token\": \"{TOKEN}\"}}}}}}");
    let helper = "credentials_helper \"site\" {\n  args = [\"a ${b}\"]\n}\n".to_owned();
    lab.write_script(
        "../home/.terraform.d/plugins/terraform-credentials-site",
        &format!("test \"$1\" = 'a ${{b}}' && echo '{{\"token\": \"{TOKEN}\"}}'"),
    );
    for (engine, file, text) in [
        ("terraform", ".terraformrc", credentials(HOST).replace('\n', "\r\n")),
        ("terraform", ".terraform.d/credentials.tfrc.json", json),
        ("terraform", ".terraformrc", helper),
        ("tofu", ".tofurc", credentials(HOST)),
    ] {
        lab.write("login", text);
        // The job writes it itself, as a platform does.
        let script = format!(
            "cp login ~/{file}; cd unit; rm -rf .terraform*
            {engine} init; {engine} workspace list; rm ~/{file}"
        );
        for job in both_ways(&lab, &script) {
            site.reached_by(job).ok().prints("prod").never_says("problems").never_says("tfbake:");
        }
    }
    assert!(lab.take_requests().is_empty());
}

#[test]
fn the_written_config_is_private_and_goes_with_the_program() {
    let lab = baked();
    lab.write("../home/.terraformrc", credentials(HOST));
    lab.write_script("../bin/terraform", "ls -l $TF_CLI_CONFIG_FILE; cat $TF_CLI_CONFIG_FILE");
    std::fs::create_dir(lab.path("../tmp")).unwrap();
    for job in both_ways(&lab, "terraform plan") {
        job.env("TMPDIR", lab.path("../tmp")).ok().prints("-rw------- ").prints(TOKEN);
        assert_eq!(lab.files("../tmp"), [""; 0]);
    }
}

#[test]
fn what_the_job_appends_to_the_config_in_force_counts() {
    let lab = baked();
    lab.write("login", credentials(HOST) + "provider_installation {\n direct {}\n}\n");
    lab.write_script("../bin/terraform", "cat $TF_CLI_CONFIG_FILE");
    for job in both_ways(&lab, "cat login >> $TF_CLI_CONFIG_FILE; terraform init").into_iter().rev()
    {
        job.ok().prints(TOKEN).prints("provider-mirror").never_says("direct");
    }
}

#[test]
fn a_job_may_overwrite_the_images_config_or_give_its_own_as_a_pipe() {
    let lab = baked();
    lab.write("login", credentials(HOST));
    lab.write_script("../bin/terraform", "cat $TF_CLI_CONFIG_FILE");
    let overwrite = "export TFBAKE_LAUNCHER_CLI_CONFIG=$TF_CLI_CONFIG_FILE
        (cat login; echo 'provider_installation { direct {} }') > $TF_CLI_CONFIG_FILE; terraform plan";
    let pipe = "TF_CLI_CONFIG_FILE=<(cat login) tfbake exec -- sh -c 'terraform plan'";
    for job in [overwrite, pipe] {
        let said = lab.in_runner(job).ok().prints(TOKEN).prints("provider-mirror");
        said.never_says("direct").never_says("skipped");
    }
}

#[test]
fn one_bad_file_does_not_cost_the_logins_of_the_others() {
    let lab = baked();
    lab.write("../home/.terraformrc", "credentials \"a.example\" {\n  token = s3cret\n}\n");
    lab.write("../home/.terraform.d/site.tfrc", credentials(HOST));
    lab.write_script("../bin/terraform", "cat $TF_CLI_CONFIG_FILE");
    let said = lab.in_runner("terraform plan").ok();
    said.prints(TOKEN).says(".terraformrc is skipped").never_says("s3cret");
}

#[test]
fn a_named_config_keeps_its_installation_and_hides_the_usual_files() {
    let lab = baked();
    lab.write("../home/.terraformrc", credentials(HOST) + "provider_installation {\n direct {}\n}");
    lab.write_script("../bin/terraform", "cat $TF_CLI_CONFIG_FILE");
    let named = |text: &str| {
        lab.write("named.tfrc", text);
        lab.in_runner("terraform init")
            .env("TF_CLI_CONFIG_FILE", "named.tfrc")
            .ok()
            .never_says(TOKEN)
    };
    named("disable_checkpoint = true")
        .prints("provider-mirror")
        .prints("disable_checkpoint = true");
    named("provider_installation {\n direct {}\n}").prints("direct").never_says("provider-mirror");
    named("token = \"s3cret")
        .says("named.tfrc is skipped")
        .prints("provider-mirror")
        .never_says("s3cret");
    lab.in_runner("terraform init")
        .ok()
        .prints(TOKEN)
        .prints("provider-mirror")
        .never_says("direct");
}

#[test]
fn the_jobs_plugin_cache_is_used_and_its_host_block_does_not_hide_baked_modules() {
    needs!("terraform");
    let lab = baked();
    let block = "host \"registry.terraform.io\" {\n  services = {\n    \
                 \"modules.v1\" = \"https://other.example/\"\n  }\n}\n";
    lab.write("../home/.terraformrc", block);
    lab.in_runner("terraform -chdir=unit init").ok();
    assert_eq!(lab.words("unit"), ["net"]);

    let lab = Lab::new();
    lab.write("main.tf", widget("1.2.0"));
    lab.tfbake("mirror").ok();
    lab.write("../home/.terraformrc", "plugin_cache_dir = \"$HOME/plugins\"");
    lab.in_runner("mkdir ~/plugins; terraform init").ok();
    assert!(lab.exists("../home/plugins/registry.terraform.io/acme/widget"));
}

#[test]
fn check_has_the_logins_that_the_job_has_and_no_others() {
    needs!("terraform");
    let (lab, site) = (Lab::new(), Site::start());
    lab.write("tfbake.toml", "reachable_hosts = ['files.example']");
    lab.write("unit/main.tf", calling(MODULE) + &widget("1.2.0"));
    site.bake(&lab);
    lab.write("../home/.terraformrc", credentials("files.example"));
    let has_token = |script: &str| {
        lab.remove("../cache unit/.terraform");
        site.reached_by(lab.sh(script)).env("TF_CLI_CONFIG_FILE", lab.path(".terraformrc")).ok();
        let logins = site.server.take_logins();
        assert!(!logins.is_empty());
        logins.iter().any(Option::is_some)
    };
    for (launcher, expected) in [("", false), ("tfbake exec --", true)] {
        for program in ["terraform -chdir=unit init", "tfbake check --against provider-mirror"] {
            assert_eq!(
                has_token(&format!("{launcher} {program}")),
                expected,
                "{launcher} {program}"
            );
        }
    }
}
