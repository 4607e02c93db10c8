//! Follows `docs/tutorial.md` word for word, and compares each output with the page.

use regex::Regex;

use super::manual::{blocks, page};
use crate::support::Lab;
use crate::support::images::{Loaded, REGISTRY, docker_turn};
use crate::support::tools::{DOCKER, RANDOM_PROVIDER};

const RUNNER: &str = "localhost/shop/runner:v1";
const LABEL: &str = "variable \"name\" {}\noutput \"id\" {\n  value = var.name\n}\n";

/// Returns each command of a `console` block, with the output that the page shows for it.
fn commands(block: &str) -> Vec<(String, String)> {
    let block = format!("\n{}", block.replace("\\\n", ""));
    let split = |step: &str| {
        let (command, output) = step.split_once('\n').unwrap_or((step, ""));
        (command.to_owned(), output.trim_end().to_owned())
    };
    block.split("\n$ ").skip(1).map(split).collect()
}

/// In what is `shown`, `...` stands for any text, and `…` for one word.
fn is_as_shown(output: &str, shown: &str) -> bool {
    let plain = Regex::new("\x1b\\[[0-9;]*m").unwrap().replace_all(output, "");
    let pattern = regex::escape(shown).replace("\\.\\.\\.\n", ".*").replace(r"\.\.\.", ".*");
    let pattern = format!("(?s)^{}$", pattern.replace('…', r"\S+"));
    Regex::new(&pattern).unwrap().is_match(plain.trim_end())
}

#[test]
fn every_step_gives_the_output_that_the_page_shows() {
    needs!(
        DOCKER,
        REGISTRY,
        RANDOM_PROVIDER,
        "skopeo",
        "terraform",
        "terragrunt",
        "busybox",
        "git"
    );
    let _turn = docker_turn();
    let lab = Lab::baking();
    lab.remove("tfbake.toml");
    lab.publish_real_random();
    lab.commit("github.com/cloudposse/label", &[("main.tf", LABEL)], "0.25.0");
    let source = "git::https://github.com/cloudposse/label?ref=0.25.0";
    lab.upstream.publish_module_at("cloudposse/label/null", "0.25.0", source);
    let registry = lab.registry();
    let base = lab.base_with_engines(&registry);
    let _loaded = Loaded(&lab, RUNNER);

    let mut folder = ".".to_owned();
    let mut failed = Vec::new();
    for (language, text) in blocks(&page("tutorial.md")) {
        if language != "console" {
            let text = text.replace("registry.example/terragrunt:v1", &base);
            let name =
                format!("{folder}/{}", text.lines().next().unwrap().trim_start_matches("# "));
            lab.append(&name, &text);
            continue;
        }
        for (command, shown) in commands(&text) {
            if let Some(next) = command.strip_prefix("cd ") {
                folder = next.to_owned();
                continue;
            }
            let said = lab.sh(&format!("{command} 2>&1")).within(&folder).attempt();
            assert!(is_as_shown(&said.stdout, &shown), "$ {command}\n{}", said.stdout);
            failed.extend((said.status != Some(0)).then_some(command));
        }
    }
    assert_eq!(failed, ["tfbake check"]);
    assert!(lab.read("shop/tfbake.lock").contains("hashicorp/tls"));
}
