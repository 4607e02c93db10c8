//! As much of a Dockerfile's syntax as it takes to tell what its image is made of.
//!
//! <https://docs.docker.com/reference/dockerfile/>

use std::collections::BTreeMap;

use super::variables::{Variables, assign, expand};

/// A stage has the instructions of the stages that it is built on, before its own.
#[derive(Clone, Default)]
pub struct Stage {
    /// `None` where a variable leaves it open.
    pub base: Option<String>,
    pub instructions: Vec<Instruction>,
    /// Those before the first `FROM`.
    pub global_arguments: Variables,
}

/// An instruction is one statement, with its lines joined.
#[derive(Clone)]
pub struct Instruction {
    pub line: usize,
    /// In capitals.
    pub keyword: String,
    pub text: String,
}

impl Stage {
    pub fn last_of(dockerfile: &str) -> Self {
        let mut global_arguments = Variables::new();
        let mut earlier = BTreeMap::<String, Self>::new();
        let mut current: Option<(String, Self)> = None;
        for instruction in instructions(dockerfile) {
            let mut words =
                instruction.text.split_whitespace().filter(|word| !word.starts_with("--"));
            match (instruction.keyword.as_str(), &mut current) {
                ("FROM", _) => {
                    earlier.extend(current.take());
                    let base = words.next().and_then(|image| expand(image, &global_arguments));
                    let parent = base.as_ref().and_then(|image| earlier.get(&image.to_lowercase()));
                    let stage = parent.cloned().unwrap_or(Self { base, ..Self::default() });
                    current = Some((words.nth(1).unwrap_or_default().to_lowercase(), stage));
                }
                (_, Some((_, stage))) => stage.instructions.push(instruction),
                ("ARG", None) => words.for_each(|pair| assign(pair, &mut global_arguments)),
                (_, None) => {}
            }
        }
        Self { global_arguments, ..current.unwrap_or_default().1 }
    }
}

fn instructions(dockerfile: &str) -> Vec<Instruction> {
    let is_blank = |line: &str| line.trim().is_empty() || line.trim_start().starts_with('#');
    let mut lines = dockerfile.lines().zip(1..).filter(|(line, _)| !is_blank(line));
    let mut found = Vec::new();
    while let Some((first, line)) = lines.next() {
        let mut whole = first.trim().to_owned();
        while whole.ends_with('\\')
            && let Some((next, _)) = lines.next()
        {
            whole.pop();
            whole += next.trim_end();
        }
        for end in whole.split_whitespace().filter_map(here_document_end) {
            lines.find(|(line, _)| line.trim() == end);
        }
        let (keyword, text) = whole.split_once(char::is_whitespace).unwrap_or((&whole, ""));
        found.push(Instruction {
            line,
            keyword: keyword.to_uppercase(),
            text: text.trim().to_owned(),
        });
    }
    found
}

/// Of a word such as `<<-"EOF"`.
fn here_document_end(word: &str) -> Option<&str> {
    let end = word.strip_prefix("<<")?.trim_start_matches('-').trim_matches(['"', '\'']);
    end.starts_with(char::is_alphabetic).then_some(end)
}
