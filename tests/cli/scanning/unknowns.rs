//! A provider that any outcome of the unknowns could need is found, or the unit is unresolved.

use std::collections::BTreeMap;

use rand::rngs::StdRng;
use rand::seq::SliceRandom;
use rand::{Rng, SeedableRng};
use serde_json::{Value, json};

use crate::support::{Lab, generating, requiring};

/// `local.f0`, `local.f1` and so on are each "on" or "off".
fn flags(count: usize) -> String {
    let flag = |n| format!("f{n} = run_cmd(\"cat\", \"f{n}\") == \"1\" ? \"on\" : \"off\"\n");
    format!("locals {{\n{}}}\n", String::from_iter((0..count).map(flag)))
}

/// The text forty times, with `N` counting.
fn forty(text: &str) -> String {
    (0..40).map(|n| text.replace('N', &n.to_string())).collect()
}

fn vault_if(condition: &str) -> String {
    format!("%{{ if {condition} }}\nprovider \"vault\" {{}}\n%{{ endif }}\n")
}

#[test]
fn a_provider_that_several_unknowns_decide_together_is_found_and_blamed() {
    let lab = Lab::new();
    lab.write("unit/ask", "%{ if uuid() == n }a%{ endif }");
    let rounds = "[for n in [0, 1] : run_cmd(\"cat\", n) == \"1\" ? \"on\" : \"off\"]";
    for contents in [
        forty("# ${local.fN}\n") + &vault_if("local.f38 == \"off\" && local.f39 == \"off\""),
        vault_if(&format!("length(distinct({rounds})) == 2")),
        vault_if("templatefile(\"ask\", { n = 0 }) != templatefile(\"ask\", { n = 1 })"),
        vault_if("try(\"a${dependency.b.outputs.c}\", \"none\") == \"none\""),
        vault_if("try([dependency.b.outputs.c, false][1], true)"),
        vault_if("try(anytrue([true ? null : dependency.b.outputs.c]), true)"),
        vault_if("jsonencode(local.f0 == \"on\" ? [1] : []) == \"[]\""),
        vault_if("format(\"%v\", local.f0 == \"on\" ? { a = 1 } : {}) == \"{}\""),
        "provider \"${local.f0 == \"on\" ? \"t\" : \"va\"}${local.f1 == \"on\" ? \"ls\" : \"ult\"}\" {}".to_owned(),
        "# ${local.f0 == \"on\" ? \"\" : \"\\nprovider \\\"vault\\\" {}\"}".to_owned(),
        "%{ if local.f0 == \"on\" }#%{ endif }%{ if local.f1 == \"on\" }#%{ endif }provider \"vault\" {}".to_owned(),
    ] {

        lab.write("unit/terragrunt.hcl", flags(40) + &generating(&contents));
        let unit = lab.only_unit();
        assert!(unit["providers"].to_string().contains("hashicorp/vault"), "{contents}\n{unit:#}");
        assert!(unit["unresolved"].to_string().contains("this affects"), "{contents}\n{unit:#}");
    }
}

#[test]
fn many_unknowns_that_touch_no_provider_do_no_harm() {
    let lab = Lab::new();
    let aliased = "provider \"tls\" {\n  alias = \"aN\"\n}\n";
    let in_provider = |text: String| format!("provider \"tls\" {{\n{text}}}\n");
    let regions = "[for n in range(40) : n if run_cmd(\"cat\", n) == \"1\"]";
    for contents in [
        forty("# ${local.fN}\n"),
        in_provider(forty("  aN = ${local.fN == \"on\" ? \"\\\"a\\\"\" : \"null\"}\n")),
        in_provider(forty("  aN = ${jsonencode(local.fN == \"on\" ? [1] : [])}\n")),
        in_provider(forty("  %{ if local.fN == \"on\" }aN = 1%{ endif }\n")),
        in_provider(forty("%{~ if local.fN == \"on\" }\n  aN = 1\n%{~ endif }\n")),
        in_provider(format!(
            "  a = [\n{}]\n",
            forty("%{ if local.fN == \"on\" ~}\n  N,\n%{ endif ~}\n")
        )),
        forty(&format!(
            "%{{ if local.fN == \"on\" }}\n{aliased}%{{ else }}\n# off\n%{{ endif }}\n"
        )),
        format!("%{{ for n in {regions} ~}}\n{}%{{ endfor ~}}", aliased.replace('N', "${n}")),
        format!(
            "${{join(\"\\n\", [for n in {regions} : \"resource \\\"tls_a\\\" \\\"b${{n}}\\\" {{}}\"])}}"
        ),
    ] {
        let versions = requiring(&[("hashicorp/tls", "4.1.0")]);
        lab.write("unit/terragrunt.hcl", flags(40) + &generating(&(versions + &contents)));
        let unit = lab.only_unit();
        assert_eq!(unit["unresolved"], json!([]), "{contents}");
        assert_eq!(unit["providers"][0]["constraint"], "4.1.0");
    }

    let block = generating(aliased)
        .replace("versions", "pN")
        .replace("if_exists", "disable = local.fN == \"on\"\nif_exists");
    lab.write("unit/main.tf", requiring(&[("hashicorp/tls", "4.1.0")]));
    lab.write("unit/terragrunt.hcl", flags(40) + &forty(&block));
    assert_eq!(lab.only_unit()["unresolved"], json!([]));
}

#[test]
fn two_conditions_on_one_unknown_agree() {
    let lab = Lab::new();
    let versions = requiring(&[("hashicorp/tls", "4.1.0")]);
    let contents = format!(
        "%{{ if local.on }}\n{versions}%{{ endif }}\n%{{ if !local.on }}\n{versions}%{{ endif }}"
    );
    lab.write(
        "unit/terragrunt.hcl",
        format!("locals {{\n on = run_cmd(\"x\") == \"1\"\n}}\n{}", generating(&contents)),
    );
    assert_eq!(lab.only_unit()["unresolved"], json!([]));
}

#[test]
fn a_search_that_reaches_its_limit_says_so() {
    let lab = Lab::new();
    let count = format!("length([for flag in [{}] : 1 if flag == \"off\"])", forty("local.fN,"));
    lab.write("unit/terragrunt.hcl", flags(40) + &generating(&vault_if(&format!("{count} == 40"))));
    lab.tfbake("mirror").exits(2).says("more ways than the limit");
}

const VARIABLES: [&str; 4] = ["V0", "V1", "V2", "V3"];

/// Makes generated text in which `local.v0` to `local.v3` decide things, in every way that it knows.
struct Generator(StdRng);

impl Generator {
    fn pick<'a>(&mut self, options: &[&'a str]) -> &'a str {
        options.choose(&mut self.0).unwrap()
    }

    /// Each `<kind>` in the pattern is replaced by something of that kind.
    fn make(&mut self, kind: &str, depth: usize) -> String {
        let (simple, nested): (&[&str], &[&str]) = match kind {
            "input" => {
                (&["local.v0", "local.v1", "local.v2", "local.v3"], &["(<bool> ? <input> : \"1\")"])
            }
            "bool" => (
                &["<input> == \"1\"", "local.on", "true"],
                &[
                    "(<bool> && <bool>)",
                    "(<bool> || <bool>)",
                    "!(<bool>)",
                    "(<bool>) == (<bool>)",
                    "<name> == <name>",
                    "length(<names>) > 1",
                    "contains(<names>, \"tls\")",
                    "can({ \"1\" = 1 }[<input>])",
                    "(<bool> ? 1 : <input>) == \"1\"",
                ],
            ),
            "name" => (
                &["\"tls\"", "\"tls\"", "\"tls\"", "\"vault\""],
                &[
                    "(<bool> ? <name> : <name>)",
                    "try({ \"1\" = <name> }[<input>], <name>)",
                    "lookup({ \"1\" = <name> }, <input>, <name>)",
                    "concat(<names>, [\"tls\"])[0]",
                    "lower(<name>)",
                    "merge({ a = <name> }, <bool> ? { a = <name> } : {}).a",
                ],
            ),
            "names" => (
                &["[]", "[<name>]", "[<name>, <name>]"],
                &[
                    "(<bool> ? <names> : <names>)",
                    "[for n in <names> : n if <bool>]",
                    "[for n in [local.v0, local.v1] : <name> if n == \"1\"]",
                ],
            ),
            _ => (
                &[
                    "",
                    "# ${<name>}\n",
                    "provider \"tls\" {}\n",
                    "provider \"tls\" {\n a = \"${<input>}\"\n}\n",
                    "provider \"${<name>}\" {}\n",
                ],
                &[
                    "<text><text>",
                    "%{ if <bool> }\n<text>%{ else }\n<text>%{ endif }\n",
                    "%{ if <bool> ~}\n<text>%{ endif ~}\n",
                    "%{ if <bool> }# %{ endif }provider \"${<name>}\" {}\n",
                    "%{ if <bool> }/*%{ endif }\nprovider \"${<name>}\" {}\n# */\n",
                    "%{ for n in <names> }\nprovider \"${n}\" {}\n<text>%{ endfor }\n",
                    "${join(\"\\n\", [for n in <names> : \"provider \\\"${n}\\\" {}\"])}\n",
                    "provider \"tls\" {\n%{ if <bool> }\n version = \"4.1.0\"\n%{ endif }\n}\n",
                ],
            ),
        };
        let is_nested = depth > 0 && self.0.gen_bool(0.7);
        let mut rest = self.pick(if is_nested { nested } else { simple });
        let mut made = String::new();
        while let Some((before, after)) = rest.split_once('<') {
            let (kind, after) = after.split_once('>').unwrap();
            made += before;
            made += &self.make(kind, depth.saturating_sub(1));
            rest = after;
        }
        made + rest
    }
}

/// For each resolved unit, its providers and their constraints.
fn resolved(report: &Value) -> BTreeMap<String, Vec<[Value; 2]>> {
    let units =
        report["units"].as_array().unwrap().iter().filter(|unit| unit["unresolved"] == json!([]));
    let provider = |provider: &Value| [provider["address"].clone(), provider["constraint"].clone()];
    let providers =
        |unit: &Value| unit["providers"].as_array().unwrap().iter().map(provider).collect();
    units.map(|unit| (unit["path"].as_str().unwrap().to_owned(), providers(unit))).collect()
}

#[test]
fn a_unit_that_resolves_with_its_variables_unset_needs_the_same_whatever_they_are() {
    const UNITS: u64 = 150;
    let lab = Lab::new();
    let locals: String = (0..4).map(|n| format!("v{n} = get_env(\"V{n}\")\n")).collect();
    for seed in 0..UNITS {
        let contents = Generator(StdRng::seed_from_u64(seed)).make("text", 4);
        let config =
            format!("locals {{\n{locals}on = local.v0 == \"1\"\n}}\n{}", generating(&contents));
        lab.write(&format!("u{seed}/terragrunt.hcl"), config);
    }
    let predicted = resolved(&lab.tfbake("scan --json").ok().json());
    assert!((30..UNITS as usize - 10).contains(&predicted.len()), "{} resolve", predicted.len());

    for combination in 0..1 << VARIABLES.len() {
        let mut scan = lab.tfbake("scan --json");
        for (bit, name) in VARIABLES.iter().enumerate() {
            scan = scan.env(name, (combination >> bit & 1).to_string());
        }
        let actual = resolved(&scan.ok().json());
        for (unit, providers) in &predicted {
            let config = lab.read(&format!("{unit}/terragrunt.hcl"));
            assert_eq!(actual.get(unit), Some(providers), "{combination:04b}\n{config}");
        }
    }
}
