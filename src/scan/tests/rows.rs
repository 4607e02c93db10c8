//! Expressions that the evaluator must know, with at least one for each function. The real programs
//! give the answers.

use super::Case;
use super::programs::Program;

pub fn for_program(program: Program) -> Vec<Case> {
    let own = if program == Program::Terragrunt { include_str!("terragrunt_rows.txt") } else { "" };
    let lines = include_str!("rows.txt").lines().chain(own.lines());
    let row = |line: &str| Case {
        expression: line.replace('¶', "\n"),
        template: "%{ for n in names ~}\n  ${n}\r\n%{ endfor ~}\n".to_owned(),
        ..Case::default()
    };
    let mut cases: Vec<Case> =
        lines.filter(|line| !line.is_empty() && !line.starts_with('#')).map(row).collect();
    if program != Program::Terragrunt {
        cases.extend(VARIABLES.map(|(variable, assigned)| Case {
            expression: "VARIABLE".to_owned(),
            variable: variable.to_owned(),
            assigned: assigned.map(str::to_owned),
            ..Case::default()
        }));
    }
    cases
}

/// Each is a block's body, and its `TF_VAR_`.
const VARIABLES: [(&str, Option<&str>); 9] = [
    ("type = bool\ndefault = \"true\"", None),
    ("type = set(string)\ndefault = [2, 10, 2]", None),
    (
        "type = map(object({ a = optional(object({ b = optional(number, \"1\") }), {}) }))\ndefault = { c = {} }",
        None,
    ),
    ("type = list(string)\nnullable = false\ndefault = [1]", Some("null")),
    ("type = list(string)\ndefault = [1]", Some("null")),
    ("type = object({ a = string })", Some("{ a = 1, b = 2 }")),
    ("type = number", Some("1.50")),
    ("type = any", Some("[1]")),
    ("default = [2]", Some("[1]")),
];
