//! Every workaround for hcl-edit. Valid HCL that it would refuse or misread is spelled in a way
//! that it reads rightly, with each token left on its line. Each test below fails once its
//! workaround can go.

use hcl_edit::{Ident, parser};

use super::Flaw;
use super::tokens::{Form, Lexer, Piece, Template, Token};

const MOST_REPEATED_KEYS: usize = 100;
/// With a number after it, this string stands where a template was taken out.
const STAND_IN: &str = "tfbake:template:";

/// This is the text of a file, changed so that hcl-edit reads it as the engines do.
pub struct Rewritten {
    pub text: String,
    /// These were taken out of the text, for `template.rs` to read.
    templates: Vec<Template>,
}

impl Rewritten {
    pub fn new(source: &str) -> Result<Self, Flaw> {
        let mut rewriter = Rewriter {
            rewritten: Self { text: String::with_capacity(source.len()), templates: Vec::new() },
            brackets: Vec::new(),
            item_end: None,
            starts_line: true,
        };
        let mut lexer = Lexer::new(source);
        let mut copied = 0;
        while let Some((token, range)) = lexer.next_token()? {
            rewriter.rewritten.text += &source[copied..range.start];
            copied = range.end;
            rewriter.push(token, &source[range]);
        }
        Ok(rewriter.rewritten)
    }

    /// Returns the template that a string of the rewritten text stands for.
    pub fn template(&self, string: &str) -> Option<&Template> {
        self.templates.get(string.strip_prefix(STAND_IN)?.parse::<usize>().ok()?)
    }

    /// The engines let an object repeat a key, and hcl-edit does not. It compares spellings,
    /// though, so `a`, `"a"` and `("a")` may stand together.
    pub fn parse<T>(&mut self, parse: fn(&str) -> Result<T, parser::Error>) -> Result<T, Flaw> {
        for _ in 0..MOST_REPEATED_KEYS {
            let error = match parse(&self.text) {
                Ok(tree) => return Ok(tree),
                Err(error) => error,
            };
            self.text = respell_repeated_key(&self.text, &error)
                .ok_or_else(|| Flaw::syntax(error.location().line() as u32, error.message()))?;
        }
        let reason = format!("it repeats more object keys than the limit of {MOST_REPEATED_KEYS}");
        Err(Flaw { line: 1, reason })
    }
}

fn respell_repeated_key(text: &str, error: &parser::Error) -> Option<String> {
    if !error.message().contains("redefined object key") {
        return None;
    }
    let (before, rest) = text.split_at_checked(error.location().offset())?;
    let mut separators = rest.lines().next()?.match_indices(['=', ':']).map(|(at, _)| at);
    let key_end = separators.find(|end| parser::parse_expr(rest[..*end].trim()).is_ok())?;
    let (key, after) = rest.split_at(key_end);
    let key = key.trim();
    Some(if Ident::try_new(key).is_ok() {
        format!("{before}\"{key}\"{after}")
    } else {
        format!("{before}({key}){after}")
    })
}

/// This is what a line break means inside a pair of brackets.
#[derive(Clone, Copy, PartialEq)]
enum Breaks {
    /// Braces whose first token is yet to come. It may be `for`.
    Undecided,
    /// They end items in a body or an object.
    EndItems,
    MeanNothing,
}

struct Rewriter {
    rewritten: Rewritten,
    brackets: Vec<Breaks>,
    /// This is where the last token ends in the rewritten text, if an item could end with it.
    item_end: Option<usize>,
    starts_line: bool,
}

impl Rewriter {
    fn push(&mut self, token: Token, written: &str) {
        let breaks = self.brackets.last().copied().unwrap_or(Breaks::EndItems);
        match token {
            // hcl-edit ends an expression at a line break in several places where HCL does not.
            Token::LineBreak if breaks == Breaks::MeanNothing => self.hide_line_breaks(written),
            Token::LineBreak => {
                self.rewritten.text.push('\n');
                self.starts_line = true;
            }
            Token::Comment => self.hide_line_breaks(written),
            token => {
                if let Some(breaks @ Breaks::Undecided) = self.brackets.last_mut() {
                    *breaks = if written == "for" { Breaks::MeanNothing } else { Breaks::EndItems };
                }
                self.end_item_before(&token);
                self.push_significant(token, written);
            }
        }
    }

    /// After a call or a list, hcl-edit goes on past a line break that ends an item, if the next
    /// line could continue the expression. A comma stops it.
    fn end_item_before(&mut self, token: &Token) {
        let could_continue = match token {
            Token::Open(_) => true,
            Token::Symbol(symbol) => *symbol != ',',
            _ => false,
        };
        if self.starts_line
            && could_continue
            && !self.brackets.is_empty()
            && let Some(end) = self.item_end
        {
            self.rewritten.text.insert(end, ',');
        }
    }

    fn push_significant(&mut self, token: Token, written: &str) {
        let can_end_item = !matches!(token, Token::Open(_) | Token::Symbol(','));
        match token {
            Token::Open('{') => self.brackets.push(Breaks::Undecided),
            Token::Open(_) => self.brackets.push(Breaks::MeanNothing),
            Token::Close(_) => {
                self.brackets.pop();
            }
            _ => {}
        }
        match token {
            // hcl-edit misreads the indent and the end of a heredoc, and the text in a directive.
            Token::Template(template) if !is_plain_string(&template, written) => {
                self.rewritten.text += &format!("\"{STAND_IN}{}\"", self.rewritten.templates.len());
                self.rewritten.templates.push(template);
                self.hide_line_breaks(written);
            }
            _ => self.rewritten.text += written,
        }
        self.item_end = can_end_item.then_some(self.rewritten.text.len());
        self.starts_line = false;
    }

    /// Writes the text's line breaks inside a comment, where they end nothing and are still counted.
    fn hide_line_breaks(&mut self, written: &str) {
        self.rewritten.text.push(' ');
        if written.contains('\n') {
            self.rewritten.text += "/*";
            self.rewritten.text.extend(written.matches('\n'));
            self.rewritten.text += "*/";
        }
    }
}

fn is_plain_string(template: &Template, written: &str) -> bool {
    template.form == Form::Quoted
        && template.pieces.iter().all(|piece| matches!(piece, Piece::Text(_)))
        && !written.contains(STAND_IN)
}

#[cfg(test)]
mod tests {
    use super::super::parse;

    /// Asserts that hcl-edit still refuses valid HCL, which the rewrite gets through.
    #[track_caller]
    fn assert_still_refused(source: &str) {
        assert!(hcl_edit::parser::parse_body(source).is_err(), "this workaround can go");
        parse(source, false).unwrap();
    }

    /// `right` is the value of `a` for the engines.
    #[track_caller]
    fn assert_still_misread(source: &str, right: &str) {
        use hcl::eval::{Context, Evaluate};
        let body = hcl::parse(source).unwrap();
        let value = body.attributes().next().unwrap().expr.evaluate(&Context::new()).unwrap();
        assert_ne!(value.as_str().unwrap(), right, "this workaround can go");
    }

    #[test]
    fn hcl_edit_still_misreads_the_indent_of_a_heredoc() {
        assert_still_misread("a = <<-E\nb\n  ${1}\n  ${2}\n  c\nE\n", "b\n  1\n  2\n  c\n");
    }

    #[test]
    fn hcl_edit_still_misreads_escapes_inside_a_directive() {
        assert_still_misread("a = \"%{ if true }\\n%{ endif }\"\n", "\n");
    }

    #[test]
    fn hcl_edit_still_ends_a_heredoc_at_a_line_that_starts_with_its_marker() {
        assert_still_refused("a = <<END\nb\nEND IF;\nEND\n");
    }

    #[test]
    fn hcl_edit_still_refuses_line_breaks_that_mean_nothing() {
        assert_still_refused("a = { for b in c : b => b > 0 &&\n b < 9 }\n");
        assert_still_refused("a = [for b in c # why\n ? d : e : b]\n");
        assert_still_refused("a = (!\n b)\n");
        assert_still_refused("a = <<E\n%{ if b &&\n c }d%{ endif }\nE\n");
    }

    #[test]
    fn hcl_edit_still_reads_past_the_end_of_an_item() {
        assert_still_refused("a = {\n b = f(c) ? d : null\n (e) = 1\n}\n");
    }

    #[test]
    fn hcl_edit_still_refuses_a_repeated_key() {
        assert_still_refused("a = { b = 1, \"b\" = 2, b = 3, null = 4, null = 5 }\n");
    }

    #[test]
    fn what_the_engines_refuse_is_refused_on_its_line() {
        for (source, line) in [
            ("\na = \"b\nc\"\n", 2),
            ("\na = <<E\nb\nE", 2),
            ("a = <<E\nb\nE\nc = = 1\n", 4),
            ("a = <<E\nb\n${1 +}\nE\n", 3),
            ("a = <<E\n%{ if b }\nE\n", 2),
            ("a = \"%{ endfor }\"\n", 1),
            ("a = \"${b}\\d\"\n", 1),
            ("a \"${b}\" {}\n", 1),
            ("b {\n a = f(1)\n ? 2 : 3\n}\n", 2),
        ] {
            assert_eq!(parse(source, false).unwrap_err().line, line, "{source}");
        }
    }
}
