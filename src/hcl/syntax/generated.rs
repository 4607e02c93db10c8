//! Text that Terragrunt would generate, in which holes stand for what is not known.

use super::tokens::{Lexer, Token};
use super::{Body, Flaw, parse};
use crate::hcl::values::{Text, text};

/// A flaw on a line with a hole quotes that hole.
pub fn parse_generated(generated: &str, is_json: bool) -> Result<Body, Flaw> {
    let outcome = if is_json || !text::has_hole(generated) {
        parse(generated, is_json)
    } else {
        with_holes_as_items(generated).and_then(|completed| parse(&completed, false))
    };
    outcome.map_err(|mut flaw| {
        let line = generated.lines().nth(flaw.line.saturating_sub(1) as usize);
        if let Some(hole) = line.and_then(text::first_hole) {
            flaw.reason += &Text::hole(hole).string;
        }
        flaw
    })
}

/// A hole on a line of its own stands for whole statements or elements. It is made one, so that
/// the file parses, and what is around it decides whether it matters.
fn with_holes_as_items(generated: &str) -> Result<String, Flaw> {
    let mut lexer = Lexer::new(generated);
    let mut tokens = Vec::new();
    while let Some(token) = lexer.next_token()? {
        tokens.push(token);
    }
    let mut completed = String::new();
    let mut copied = 0;
    let mut brackets = Vec::new();
    let mut awaits_element = false;
    for line in tokens.split(|(token, _)| matches!(token, Token::LineBreak)) {
        if let [(Token::Word, range)] = line
            && text::is_only_holes(&generated[range.clone()])
        {
            let is_followed = generated[range.end..].trim_start().starts_with([',', '?', ':']);
            completed += &generated[copied..range.end];
            copied = range.end;
            completed += match brackets.last() {
                None | Some('{') if !is_followed => " = null",
                Some('[') if awaits_element && !is_followed => ",",
                _ => "",
            };
            continue;
        }
        for (token, _) in line {
            match token {
                Token::Open(bracket) => brackets.push(*bracket),
                Token::Close(_) => {
                    brackets.pop();
                }
                Token::Comment => continue,
                _ => {}
            }
            awaits_element = matches!(token, Token::Open(_) | Token::Symbol(','));
        }
    }
    Ok(completed + &generated[copied..])
}
