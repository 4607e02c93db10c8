//! Asks `terraform console`, `tofu console` or `terragrunt render` about many cases at once.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use base64::prelude::{BASE64_STANDARD, Engine as _};
use tempfile::TempDir;

use super::{Case, Verdict, tools};

/// These are the files that the rows read, from the top of the repository.
const FILES: [(&str, &str); 7] = [
    (".git/HEAD", "ref: refs/heads/main\n"),
    (
        "root.hcl",
        "locals {\n  names = toset([\"b\", \"a\"])\n}\ninputs = { a = tomap({ b = 1 }) }\n",
    ),
    ("broken.hcl", "locals {\n  a = 1\n  b = {}.c\n}\n"),
    ("live/empty.hcl", ""),
    ("live/unit/saved.txt", "\u{feff}a\r\nb\r\n"),
    ("live/unit/site.tfvars", "a = [1.50, \"<\"]\n"),
    ("live/unit/sub/.hidden.txt", ""),
];

#[derive(Clone, Copy, PartialEq)]
pub enum Program {
    Terraform,
    Tofu,
    Terragrunt,
}

/// This is a repository with one unit, whose local `cN` is the `N`th case.
pub struct Repository {
    top: PathBuf,
    pub unit: PathBuf,
    pub config: PathBuf,
    pub environment: BTreeMap<String, String>,
    _scratch: TempDir,
}

impl Repository {
    /// `wrap` gives a local's expression from that of its case.
    pub fn new(program: Program, cases: &[&Case], wrap: fn(&str) -> String) -> Self {
        let scratch = TempDir::new().unwrap();
        let top = scratch.path().canonicalize().unwrap();
        let unit = top.join("live/unit");
        let mut environment = BTreeMap::from([("SITE".to_owned(), "east".to_owned())]);
        let mut text = String::new();
        let mut locals = String::new();
        for (name, contents) in FILES {
            write(&top.join(name), contents);
        }
        for (number, case) in cases.iter().enumerate() {
            if case.expression.contains("TEMPLATE") {
                write(&unit.join(format!("{number}.tftpl")), &case.template);
            }
            if case.expression.contains("VARIABLE") {
                text += &format!("variable \"v{number}\" {{\n{}\n}}\n", case.variable);
                environment
                    .extend(case.assigned.clone().map(|text| (format!("TF_VAR_v{number}"), text)));
            }
            let expression = case.expression.replace("TEMPLATE", &format!("\"{number}.tftpl\""));
            let expression = expression.replace("VARIABLE", &format!("var.v{number}"));
            // Each program runs in a folder of its own.
            let expression = expression.replace("TOP", &top.display().to_string());
            locals += &format!("c{number} = {}\n", wrap(&expression));
        }
        let config =
            unit.join(if program == Program::Terragrunt { "terragrunt.hcl" } else { "main.tf" });
        if program == Program::Terragrunt {
            text += "include \"root\" {\n  path = \"../../root.hcl\"\n  expose = true\n}\n";
        }
        write(&config, &format!("{text}locals {{\n{locals}}}\n"));
        Self { top, unit, config, environment, _scratch: scratch }
    }

    fn run(&self, program: Program, args: &[&str], input: &str) -> Option<String> {
        for folder in ["objects", "refs"] {
            fs::create_dir_all(self.top.join(".git").join(folder)).unwrap();
        }
        write(&self.top.join("input"), input);
        let output = Command::new(tools::find(program.name()).unwrap())
            .args(args)
            .current_dir(&self.unit)
            .env_clear()
            .envs(&self.environment)
            .envs([
                ("CHECKPOINT_DISABLE", "1"),
                ("TG_EXPERIMENT", "deep-merge"),
                ("TG_TF_PATH", "terraform"),
            ])
            .env("PATH", tools::search_path())
            .env("HOME", &self.top)
            .stdin(fs::File::open(self.top.join("input")).unwrap())
            .stderr(Stdio::piped())
            .output()
            .unwrap();
        // The console goes on after an error in the configuration.
        let has_error = String::from_utf8_lossy(&output.stderr).contains("Error: ");
        (output.status.success() && !has_error).then(|| String::from_utf8(output.stdout).unwrap())
    }
}

fn write(path: &Path, text: &str) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, text).unwrap();
}

/// A failure gives an empty tuple, and a value one that holds it.
pub fn in_try(expression: &str) -> String {
    format!("try([{expression}\n], [])")
}

impl Program {
    pub fn name(self) -> &'static str {
        match self {
            Self::Terraform => "terraform",
            Self::Tofu => "tofu",
            Self::Terragrunt => "terragrunt",
        }
    }

    /// Where the program refuses the file, it is halved until the case to blame is alone.
    pub fn verdicts(self, cases: &[&Case]) -> Vec<Verdict> {
        let verdicts =
            if self == Self::Terragrunt { self.render(cases) } else { self.console(cases) };
        match (verdicts, cases.len()) {
            (Some(verdicts), _) => verdicts,
            (None, count @ 0..=1) => vec![Verdict::Refused; count],
            (None, count) => {
                cases.chunks(count.div_ceil(2)).flat_map(|half| self.verdicts(half)).collect()
            }
        }
    }

    fn render(self, cases: &[&Case]) -> Option<Vec<Verdict>> {
        let wrap = |expression: &str| {
            format!("try(base64encode(jsonencode({})), \"\")", in_try(expression))
        };
        let output = Repository::new(self, cases, wrap).run(self, &["render", "--json"], "")?;
        let locals = serde_json::from_str::<serde_json::Value>(&output).unwrap()["locals"].take();
        let verdict =
            |number| verdict(locals[format!("c{number}")].as_str().unwrap_or_default(), None);
        Some((0..cases.len()).map(verdict).collect())
    }

    fn console(self, cases: &[&Case]) -> Option<Vec<Verdict>> {
        let repository = Repository::new(self, cases, in_try);
        let all: String =
            (0..cases.len()).map(|n| format!("case_{n:06} = local.c{n},\n")).collect();
        write(&repository.unit.join("all.tf"), &format!("locals {{\nall = {{\n{all}}}\n}}\n"));
        let ask = |question| repository.run(self, &["console", "-no-color"], question);
        let values = ask("[for case in local.all : try(base64encode(jsonencode(case)), \"\")]")?;
        let types: String = ask("type(local.all)")?.replace(',', "").split_whitespace().collect();
        let types = types.strip_suffix("})")?.split("case_").skip(1);
        let types = types.map(|text| text.split_once(':').unwrap().1);
        let values = values.lines().filter_map(|line| line.trim().strip_suffix(','));
        let verdicts: Vec<Verdict> = values
            .zip(types)
            .map(|(value, ty)| verdict(value.trim_matches('"'), Some(ty)))
            .collect();
        (verdicts.len() == cases.len()).then_some(verdicts)
    }
}

/// An infinity, which has no JSON, counts as unknown.
fn verdict(encoded: &str, ty: Option<&str>) -> Verdict {
    let json = String::from_utf8(BASE64_STANDARD.decode(encoded).unwrap_or_default()).unwrap();
    match json.as_str() {
        "" => Verdict::Unknown,
        "[]" => Verdict::Fails,
        _ => Verdict::Value { json, ty: ty.map(str::to_owned) },
    }
}
