//! The shell script of a proof, and the reading of what it prints.

use std::sync::LazyLock;

use regex::Regex;

use super::case::{Action, Case, EngineChoice};

const MARK: &str = "tfbake-prove:";

/// It sets nothing that bears on what `init` does. `providers schema` starts every provider.
/// A module has passed once it is downloaded: the engines go on to miss its required variables and
/// provider configurations, and each module that it calls has a case of its own.
const PRELUDE: &str = r#"exec 2>&1
export TF_IN_AUTOMATION=1 TF_INPUT=0 TG_NON_INTERACTIVE=true TERRAGRUNT_NON_INTERACTIVE=true
work="${TMPDIR:-/tmp}/tfbake-prove"
begin() { cd / && rm -rf "$work" && mkdir -p "$work" && cd "$work" || exit 1; }
providers() { command -v "$1" || shift; "$1" init -no-color && "$1" providers schema -json -no-color; }
module() {
  command -v "$1" || shift
  said=$("$1" get -no-color 2>&1) && return
  test $? = 1 && test -d .terraform/modules/proved &&
    case $said in *'Could not download module "proved"'*) false ;; esac && return
  printf '%s\n' "$said" >&2
  false
}
unit_source() { terragrunt init -no-color; test -e downloaded; }
try() { "$@" </dev/null >/dev/null; status=$?; echo; echo "tfbake-prove: $status"; }
"#;

/// These match colour codes, and what Terragrunt puts before each line of its log.
static DECORATION: LazyLock<[Regex; 2]> = LazyLock::new(|| {
    [r"\x1b\[[0-9;]*m", r"(?m)^\d\d:\d\d:\d\d\.\d+ (STDERR \S+: ?)?"]
        .map(|pattern| Regex::new(pattern).expect("it is valid"))
});

pub struct CaseResult {
    pub has_passed: bool,
    /// This is the standard error alone.
    output: String,
}

/// A transcript is the script's output, cut at its marks.
#[derive(Default)]
pub struct Transcript {
    /// They are in the order of the cases. There are fewer where the script has broken off.
    pub steps: Vec<CaseResult>,
    /// This is what follows the last mark.
    pub rest: String,
}

pub fn render<'a>(cases: impl Iterator<Item = &'a Case>) -> String {
    let mut script = PRELUDE.to_owned();
    for Case { action, files } in cases {
        script += "begin\n";
        // No value in the files can end the here-document.
        for (name, text) in files {
            script += &format!("cat > {name} <<'END'\n{text}END\n");
        }
        let with_engine = |function: &str, EngineChoice { engine, fallback }: &EngineChoice| {
            let fallback = shlex::try_quote(fallback).unwrap_or_default();
            format!("{function} {} {fallback}", engine.program())
        };
        let command = match action {
            Action::StartProviders(choice) => with_engine("providers", choice),
            Action::TerragruntInit => "terragrunt init -no-color".to_owned(),
            Action::GetModule(choice) => with_engine("module", choice),
            Action::DownloadSource => "unit_source".to_owned(),
            Action::GenerateStack => "terragrunt stack generate".to_owned(),
        };
        script += &format!("try {command}\n");
    }
    script
}

impl Transcript {
    /// Takes in one line of the output, and tells whether it has ended a step.
    pub fn push(&mut self, line: &str) -> bool {
        let Some(status) = line.strip_prefix(MARK) else {
            self.rest += &format!("{line}\n");
            return false;
        };
        let output = std::mem::take(&mut self.rest);
        self.steps.push(CaseResult { has_passed: status.trim() == "0", output });
        true
    }
}

impl CaseResult {
    /// Returns the output from the first error to Terragrunt's summary, which only says it again.
    pub fn error(&self) -> String {
        let mut text = self.output.clone();
        for decoration in &*DECORATION {
            text = decoration.replace_all(&text, "").into_owned();
        }
        let lines: Vec<&str> = text
            .lines()
            .filter(|line| !line.trim().is_empty() && !line.starts_with("INFO "))
            .collect();
        let is_error = |line: &&str| line.contains("Error:") || line.starts_with("ERROR");
        let from_error = &lines[lines.iter().position(is_error).unwrap_or(0)..];
        let is_summary = |line: &&str| line.starts_with("ERROR");
        let end =
            from_error.iter().skip(1).position(is_summary).map_or(from_error.len(), |at| at + 1);
        from_error[..end].join("\n")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_failure_is_told_from_its_error_on_once_and_without_colour() {
        let error_of = |output: &str| {
            let mut transcript = Transcript::default();
            for line in format!("{output}\n{MARK} 1\n").lines() {
                transcript.push(line);
            }
            transcript.steps[0].error()
        };
        let wrapped = "\x1b[0;90m11:35:08.001\x1b[0m \x1b[0;32mINFO  \x1b[0m Downloading\n\
            11:35:08.372 STDERR tofu: Error: Unsupported\n\
            11:35:08.372 STDERR tofu:   on main.tf line 1\n\
            11:35:08.380 INFO   TIP (debugging-docs)\n\
            11:35:08.384 ERROR  error occurred:\n\n* Failed to execute\n  Error: Unsupported\n";
        assert_eq!(error_of(wrapped), "Error: Unsupported\n  on main.tf line 1");
        assert_eq!(error_of("11:35:08.826 ERROR  Not compatible\n"), "ERROR  Not compatible");
        assert_eq!(error_of("sh: terragrunt: not found"), "sh: terragrunt: not found");
    }
}
