//! Compares the evaluator with the real programs. It may say that it does not know, but whatever it
//! does say, value, type or failure, must be what they say. `scripts/fuzz.sh` is the long form.

#[path = "../../../tests/cli/support/tools.rs"]
#[allow(dead_code, unused_macros, reason = "shared with the tests of the command")]
mod tools;

mod generator;
mod ours;
mod programs;
mod rows;

use std::collections::BTreeSet;
use std::fmt;

use self::generator::Generator;
use self::programs::Program;
use crate::hcl::functions;

/// This is an expression, and what it needs beside it.
#[derive(Clone, Default)]
pub struct Case {
    expression: String,
    /// It is written to the file that `TEMPLATE` in the expression names.
    template: String,
    /// This is the body of the `variable` block that `VARIABLE` names.
    variable: String,
    /// This is that variable's `TF_VAR_`.
    assigned: Option<String>,
}

impl fmt::Debug for Case {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.expression.replace('\n', "¶").replace('\r', "←"))?;
        if self.expression.contains("TEMPLATE") {
            write!(f, " with {:?}", self.template)?;
        }
        if self.expression.contains("VARIABLE") {
            write!(f, " with {:?}, given {:?}", self.variable, self.assigned)?;
        }
        Ok(())
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Verdict {
    /// Terragrunt does not show types.
    Value {
        json: String,
        ty: Option<String>,
    },
    /// It fails in a way that `try` catches.
    Fails,
    /// The whole file is refused.
    Refused,
    Unknown,
}

struct Tally {
    wrong: Vec<String>,
    unknown: Vec<String>,
    values: usize,
}

fn compare(program: Program, cases: &[Case]) -> Tally {
    // One file that is refused would hide every other answer, so those go one at a time.
    let ours: Vec<_> = cases.iter().map(|case| (case, ours::verdicts(program, case))).collect();
    let (apart, together): (Vec<_>, Vec<_>) =
        ours.into_iter().partition(|(_, [ours, _])| *ours == Verdict::Refused);
    let batches = [&together[..]].into_iter().chain(apart.chunks(1));
    let mut tally = Tally { wrong: Vec::new(), unknown: Vec::new(), values: 0 };
    for batch in batches {
        let real = program.verdicts(&Vec::from_iter(batch.iter().map(|(case, _)| *case)));
        for ((case, [in_try, bare]), real) in batch.iter().zip(real) {
            // What the program itself does not know is of no use to it, and as good as a failure.
            let real = if real == Verdict::Unknown && *in_try == Verdict::Fails {
                Verdict::Fails
            } else {
                real
            };
            let is_value = matches!(real, Verdict::Value { .. });
            if (*in_try != real && *in_try != Verdict::Unknown)
                || (is_value && *bare != real && *bare != Verdict::Unknown)
            {
                tally.wrong.push(format!(
                    "{case:?}\n  {}: {real:?}\n  ours: {in_try:?}\n  outside try: {bare:?}",
                    program.name()
                ));
            } else if *in_try == Verdict::Unknown && *bare == Verdict::Unknown {
                tally.unknown.push(format!("{case:?}\n  {}: {real:?}", program.name()));
            } else {
                tally.values += usize::from(is_value);
            }
        }
    }
    tally
}

fn check_rows(program: Program) {
    if !tools::are_here(&[program.name()]) {
        return;
    }
    let tally = compare(program, &rows::for_program(program));
    assert!(tally.wrong.is_empty(), "wrong:\n{}", tally.wrong.join("\n"));
    assert!(tally.unknown.is_empty(), "unknown:\n{}", tally.unknown.join("\n"));
}

/// `TFBAKE_FUZZ_SEEDS`, such as `10..20`, chooses other batches than the first.
fn check_generated(program: Program) {
    const BATCH: usize = 1000;
    if !tools::are_here(&[program.name()]) {
        return;
    }
    let seeds = std::env::var("TFBAKE_FUZZ_SEEDS").unwrap_or_else(|_| "0..1".to_owned());
    let (first, end) = seeds.split_once("..").unwrap();
    for seed in first.parse::<u64>().unwrap()..end.parse().unwrap() {
        let mut generator = Generator::new(seed, program);
        let cases: Vec<Case> = (0..BATCH).map(|_| generator.case()).collect();
        let Tally { mut wrong, unknown, values } = compare(program, &cases);
        println!("{} seed {seed}: {values} values, {} unknown", program.name(), unknown.len());
        wrong.sort_by_key(String::len);
        assert!(wrong.is_empty(), "seed {seed}, {} wrong:\n{}", wrong.len(), wrong.join("\n"));
        assert!(values > BATCH / 3 && unknown.len() < BATCH / 5, "the batch shows too little");
    }
}

#[test]
fn rows_are_terraforms() {
    check_rows(Program::Terraform);
}

#[test]
fn rows_are_tofus() {
    check_rows(Program::Tofu);
}

#[test]
fn rows_are_terragrunts() {
    check_rows(Program::Terragrunt);
}

#[test]
fn generated_cases_are_terraforms() {
    check_generated(Program::Terraform);
}

#[test]
fn generated_cases_are_tofus() {
    check_generated(Program::Tofu);
}

#[test]
fn generated_cases_are_terragrunts() {
    check_generated(Program::Terragrunt);
}

#[test]
fn every_function_has_a_row() {
    let rows = rows::for_program(Program::Terragrunt);
    let called = rows.iter().flat_map(|row| row.expression.split_inclusive('('));
    let called: BTreeSet<&str> = called
        .filter_map(|text| {
            text.strip_suffix('(')?.rsplit(|c: char| !c.is_alphanumeric() && c != '_').next()
        })
        .collect();
    let in_tables =
        functions::common().chain(functions::only_in_terragrunt()).map(|function| function.name);
    for name in in_tables.chain(super::eval::OWN_FUNCTIONS) {
        assert!(called.contains(name), "{name}() has no row");
    }
}
