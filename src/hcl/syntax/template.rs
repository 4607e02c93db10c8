//! A template's pieces become its elements, by HCL's rules for `~` and for the indent of `<<-`:
//! <https://github.com/hashicorp/hcl/blob/main/hclsyntax/spec.md#templates>.

use hcl_edit::parser;

use super::native::{self, Passage};
use super::tokens::{Form, Piece, Sequence, Template};
use super::{Element, Expr, Flaw, Kind, Loop};
use crate::support::limits;

/// A piece once it is parsed. Directives are not yet nested.
enum Part {
    Text(String),
    Value(Expr),
    If(Expr),
    For(Loop),
    Else,
    EndIf,
    EndFor,
}

pub fn elements(template: &Template, source: &Passage) -> Result<Vec<Element>, Flaw> {
    let mut parts = stripped_parts(template, source)?;
    if template.form == Form::Flush {
        remove_indent(&mut parts);
    }
    let spans_lines = template.form != Form::Quoted && source.has_own_lines();
    let mut nester = Nester { parts: parts.into_iter(), spans_lines };
    match nester.until_end(0)? {
        (elements, None) => Ok(elements),
        (_, Some((_, line))) => Err(Flaw::syntax(line, "this directive closes nothing")),
    }
}

/// A `~` strips the white space of the one piece next to it, and so never more than one line's.
fn stripped_parts(template: &Template, source: &Passage) -> Result<Vec<(Part, u32)>, Flaw> {
    let mut parts = Vec::new();
    let mut strips_next = false;
    for piece in &template.pieces {
        match piece {
            Piece::Text(range) => {
                let line = source.line_at(range.start);
                let text = unescape(&source.text[range.clone()], template.form, line)?;
                let text = if strips_next { text.trim_start().to_owned() } else { text };
                parts.push((Part::Text(text), line));
                strips_next = false;
            }
            Piece::Sequence(sequence) => {
                if sequence.strips_before
                    && let Some((Part::Text(text), _)) = parts.last_mut()
                {
                    text.truncate(text.trim_end().len());
                }
                let line = source.line_at(sequence.inner.start);
                parts.push((parse_sequence(sequence, source, line)?, line));
                strips_next = sequence.strips_after;
            }
        }
    }
    Ok(parts)
}

fn unescape(written: &str, form: Form, line: u32) -> Result<String, Flaw> {
    if form != Form::Quoted || !written.contains('\\') {
        return Ok(written.replace("$${", "${").replace("%%{", "%{"));
    }
    let string = parser::parse_expr(&format!("\"{written}\""));
    let text = string.as_ref().ok().and_then(|string| string.as_str());
    text.map(str::to_owned).ok_or_else(|| Flaw::syntax(line, "invalid escape sequence"))
}

fn parse_sequence(sequence: &Sequence, source: &Passage, line: u32) -> Result<Part, Flaw> {
    let inner = &source.text[sequence.inner.clone()];
    // The line break ends a comment, and the brackets let the expression span lines.
    let parse = |text: String| native::expression(&source.part(&text, line));
    if !sequence.is_directive {
        return Ok(Part::Value(parse(format!("({inner}\n)"))?));
    }
    let start = inner.trim_start();
    let keyword = &start[..start.find(|c: char| !c.is_alphanumeric()).unwrap_or(start.len())];
    match (keyword, inner.trim() == keyword) {
        ("if", _) => Ok(Part::If(parse(format!("({}\n)", inner.replacen("if", "", 1)))?)),
        ("for", _) => match parse(format!("[{inner}\n: 0]"))?.kind {
            Kind::For(each) => Ok(Part::For(each.over)),
            _ => Err(Flaw::syntax(line, "invalid for directive")),
        },
        ("else", true) => Ok(Part::Else),
        ("endif", true) => Ok(Part::EndIf),
        ("endfor", true) => Ok(Part::EndFor),
        _ => Err(Flaw::syntax(line, "a directive is if, else, endif, for or endfor")),
    }
}

/// The least indent of the lines that are not blank goes from each of them. A line that starts with
/// a sequence has none. This follows the stripping, so a stripped line break starts no line.
fn remove_indent(parts: &mut [(Part, u32)]) {
    let mut least = usize::MAX;
    let mut indented = Vec::new();
    let mut starts_line = true;
    for (part, _) in parts {
        let Part::Text(text) = part else {
            if starts_line {
                least = 0;
            }
            starts_line = false;
            continue;
        };
        let ends_line = text.ends_with('\n');
        if starts_line && !(ends_line && text.trim().is_empty()) {
            least = least.min(text.chars().take_while(|c| c.is_whitespace()).count());
            indented.push(text);
        }
        starts_line = ends_line;
    }
    for text in indented {
        *text = text.chars().skip(least).collect();
    }
}

struct Nester {
    parts: std::vec::IntoIter<(Part, u32)>,
    spans_lines: bool,
}

/// This is the `else`, `endif` or `endfor` after some elements, with its line.
type Closer = Option<(Part, u32)>;

impl Nester {
    fn until_end(&mut self, depth: usize) -> Result<(Vec<Element>, Closer), Flaw> {
        let mut elements = Vec::new();
        while let Some((part, line)) = self.parts.next() {
            if depth > limits::NESTING {
                return Err(Flaw::too_deep(line));
            }
            match part {
                Part::Text(text) => self.push_text(&mut elements, text, line),
                Part::Value(expr) => elements.push(Element::Value(expr)),
                Part::If(condition) => elements.push(self.branches(condition, line, depth + 1)?),
                Part::For(over) => match self.until_end(depth + 1)? {
                    (body, Some((Part::EndFor, _))) => elements.push(Element::For(over, body)),
                    _ => return Err(Flaw::syntax(line, "this for has no endfor")),
                },
                closer => return Ok((elements, Some((closer, line)))),
            }
        }
        Ok((elements, None))
    }

    fn branches(&mut self, condition: Expr, line: u32, depth: usize) -> Result<Element, Flaw> {
        let (then, closer) = self.until_end(depth)?;
        let (otherwise, closer) = match closer {
            Some((Part::Else, _)) => self.until_end(depth)?,
            closer => (Vec::new(), closer),
        };
        match closer {
            Some((Part::EndIf, _)) => Ok(Element::If(condition, then, otherwise)),
            _ => Err(Flaw::syntax(line, "this if has no endif")),
        }
    }

    /// Lines that follow each other make one literal.
    fn push_text(&self, elements: &mut Vec<Element>, text: String, line: u32) {
        match elements.last_mut() {
            Some(Element::Literal { text: earlier, .. }) if earlier.ends_with('\n') => {
                *earlier += &text;
            }
            _ => elements.push(Element::Literal { text, line, spans_lines: self.spans_lines }),
        }
    }
}
