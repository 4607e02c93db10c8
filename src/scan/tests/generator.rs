//! Makes cases from a seed, by the grammar in `grammar.txt`.

use std::collections::HashMap;

use rand::rngs::StdRng;
use rand::seq::SliceRandom;
use rand::{Rng, SeedableRng};

use super::programs::Program;
use super::{Case, Verdict, ours};

/// Now and then one of these stands in another's place, so that conversions and failures occur.
const TYPED: [&str; 5] = ["string", "number", "bool", "list", "map"];

#[derive(Default)]
struct Rules {
    simple: Vec<String>,
    nested: Vec<String>,
}

pub struct Generator {
    random: StdRng,
    program: Program,
    rules: HashMap<&'static str, Rules>,
}

impl Generator {
    pub fn new(seed: u64, program: Program) -> Self {
        let mut rules = HashMap::<_, Rules>::new();
        let lines = include_str!("grammar.txt").lines();
        for line in lines.filter(|line| !line.is_empty() && !line.starts_with('#')) {
            let (head, options) = line.split_once(' ').unwrap();
            if head.contains('!') && program != Program::Terragrunt {
                continue;
            }
            let kind = rules.entry(head.trim_end_matches([':', '+', '!'])).or_default();
            let list = if head.contains('+') { &mut kind.nested } else { &mut kind.simple };
            let spelled = |option: &str| {
                option
                    .trim()
                    .replace('¶', "\n")
                    .replace('·', " ")
                    .replace('→', "\t")
                    .replace('←', "\r")
            };
            list.extend(options.split('¦').map(spelled));
        }
        Self { random: StdRng::seed_from_u64(seed), program, rules }
    }

    pub fn case(&mut self) -> Case {
        let depth = self.random.gen_range(1..=3);
        if self.program != Program::Terragrunt && self.random.gen_bool(0.1) {
            return self.variable(depth);
        }
        let expression = self.make("case", depth);
        let template = if expression.contains("TEMPLATE") {
            self.make("lines", depth + 1)
        } else {
            String::new()
        };
        Case { expression, template, ..Case::default() }
    }

    /// A value that does not suit its type makes the programs refuse the file, and the evaluator
    /// give an unknown value, so only the other cases are kept.
    fn variable(&mut self, depth: usize) -> Case {
        loop {
            let value = self.make("constant", depth);
            let mut variable = format!("type = {}\n", self.make("type", depth));
            let assigned = if self.random.gen_bool(0.3) {
                Some(value)
            } else {
                variable += &format!("default = {value}");
                None
            };
            let case =
                Case { expression: "VARIABLE".to_owned(), variable, assigned, ..Case::default() };
            if matches!(ours::verdicts(self.program, &case), [Verdict::Value { .. }, _]) {
                return case;
            }
        }
    }

    fn make(&mut self, mut kind: &str, depth: usize) -> String {
        if kind == "any" || (TYPED.contains(&kind) && self.random.gen_bool(0.06)) {
            kind = TYPED.choose(&mut self.random).unwrap();
        }
        let Rules { simple, nested } = &self.rules[kind];
        let is_nested =
            simple.is_empty() || (depth > 0 && !nested.is_empty() && self.random.gen_bool(0.8));
        let rule =
            if is_nested { nested } else { simple }.choose(&mut self.random).unwrap().clone();
        let mut rest = rule.as_str();
        let mut made = String::new();
        while let Some((before, after)) = rest.split_once('‹') {
            let (kind, after) = after.split_once('›').unwrap();
            made += before;
            made += &self.make(kind, if is_nested { depth.saturating_sub(1) } else { depth });
            rest = after;
        }
        made + rest
    }
}
