//! Finds HCL's brackets, comments, line breaks and templates, which is as much of its lexical
//! grammar as the rewrite needs: <https://github.com/hashicorp/hcl/blob/main/hclsyntax/spec.md>.

use std::ops::Range;

use super::{Flaw, Lines};
use crate::support::limits;

/// A token is one piece of HCL, told apart only as far as the rewrite needs.
pub enum Token {
    /// This is `(`, `[` or `{`.
    Open(char),
    Close(char),
    LineBreak,
    /// It lacks the line break that ends a `#` or `//` comment.
    Comment,
    /// This is an identifier, or a run of digits.
    Word,
    /// This is one character of an operator, or any other character.
    Symbol(char),
    Template(Template),
}

/// A template is a quoted string, a heredoc or a template file, cut into its pieces.
pub struct Template {
    pub form: Form,
    pub pieces: Vec<Piece>,
}

/// The form of a template says how its escapes and its indents are read.
#[derive(Clone, Copy, PartialEq)]
pub enum Form {
    Quoted,
    /// This is a `<<` heredoc or a template file: no backslash escapes, and lines as they are.
    Verbatim,
    /// This is a `<<-` heredoc.
    Flush,
}

/// A piece of a template is plain text or a sequence.
pub enum Piece {
    /// It is kept as it is written. Outside quotes it is at most one line, with its line break.
    Text(Range<usize>),
    Sequence(Sequence),
}

/// A sequence is a `${…}` or a `%{…}`.
pub struct Sequence {
    pub is_directive: bool,
    pub inner: Range<usize>,
    pub strips_before: bool,
    pub strips_after: bool,
}

pub struct Lexer<'a> {
    text: &'a str,
    at: usize,
    depth: usize,
}

impl<'a> Lexer<'a> {
    pub fn new(text: &'a str) -> Self {
        Self { text, at: 0, depth: 0 }
    }

    pub fn next_token(&mut self) -> Result<Option<(Token, Range<usize>)>, Flaw> {
        self.skip_while(|c| c == ' ' || c == '\t');
        let start = self.at;
        let Some(first) = self.rest().chars().next() else { return Ok(None) };
        let token = if self.eat("\n") || self.eat("\r\n") {
            Token::LineBreak
        } else if self.eat("#") || self.eat("//") {
            self.skip_while(|c| c != '\n');
            Token::Comment
        } else if self.eat("/*") {
            let length = self.rest().find("*/");
            self.at += length.ok_or_else(|| self.flaw(start, "the comment does not end"))? + 2;
            Token::Comment
        } else if self.eat("\"") {
            Token::Template(self.quoted(start)?)
        } else if self.eat("<<") {
            Token::Template(self.heredoc(start)?)
        } else if first != '-' && is_in_word(first) {
            self.skip_while(is_in_word);
            Token::Word
        } else {
            self.at += first.len_utf8();
            match first {
                '(' | '[' | '{' => Token::Open(first),
                ')' | ']' | '}' => Token::Close(first),
                _ => Token::Symbol(first),
            }
        };
        Ok(Some((token, start..self.at)))
    }

    /// Reads all the text as one template.
    pub fn template_file(mut self) -> Result<Template, Flaw> {
        let mut pieces = Vec::new();
        while !self.rest().is_empty() {
            self.line(&mut pieces)?;
        }
        Ok(Template { form: Form::Verbatim, pieces })
    }

    fn quoted(&mut self, start: usize) -> Result<Template, Flaw> {
        let mut pieces = Vec::new();
        while !self.eat("\"") {
            if self.rest().is_empty() || self.rest().starts_with(['\r', '\n']) {
                return Err(self.flaw(start, "the string does not end on its line"));
            }
            pieces.push(self.piece(Form::Quoted)?);
        }
        Ok(Template { form: Form::Quoted, pieces })
    }

    fn heredoc(&mut self, start: usize) -> Result<Template, Flaw> {
        let form = if self.eat("-") { Form::Flush } else { Form::Verbatim };
        let marker = self.skip_while(is_in_word);
        if marker.is_empty() || !(self.eat("\n") || self.eat("\r\n")) {
            return Err(self.flaw(start, "a heredoc starts with a marker and a line break"));
        }
        let mut pieces = Vec::new();
        loop {
            let Some((line, _)) = self.rest().split_once('\n') else {
                let reason = format!("the heredoc does not end with {marker} and a line break");
                return Err(self.flaw(start, &reason));
            };
            if line.trim() == marker {
                self.at += line.len();
                return Ok(Template { form, pieces });
            }
            self.line(&mut pieces)?;
        }
    }

    /// Reads up to the next line break that is text, and not inside a sequence.
    fn line(&mut self, pieces: &mut Vec<Piece>) -> Result<(), Flaw> {
        loop {
            pieces.push(self.piece(Form::Verbatim)?);
            if self.rest().is_empty() || self.text[..self.at].ends_with('\n') {
                return Ok(());
            }
        }
    }

    fn piece(&mut self, form: Form) -> Result<Piece, Flaw> {
        let start = self.at;
        let bytes = self.text.as_bytes();
        loop {
            self.at += match (&bytes[self.at..], form) {
                ([b'$', b'$', b'{', ..] | [b'%', b'%', b'{', ..], _) => 3,
                ([b'$' | b'%', b'{', ..], _) if self.at == start => return self.sequence(),
                ([] | [b'$' | b'%', b'{', ..], _) => break,
                ([b'"' | b'\r' | b'\n', ..], Form::Quoted) => break,
                ([b'\\', b'"' | b'\\', ..], Form::Quoted) => 2,
                // HCL's own lexer cuts the line here, which shows in what a `~` strips.
                (
                    [b'$' | b'%', b' ' | b'\t' | b'\r', b'\n', ..]
                    | [b'$' | b'%', b' ' | b'\t', b'\r', b'\n', ..],
                    Form::Verbatim,
                ) => {
                    self.at += 2;
                    break;
                }
                ([b'\n', ..], _) => {
                    self.at += 1;
                    break;
                }
                _ => 1,
            };
        }
        Ok(Piece::Text(start..self.at))
    }

    fn sequence(&mut self) -> Result<Piece, Flaw> {
        let start = self.at;
        if self.depth >= limits::NESTING {
            return Err(Flaw::too_deep(Lines::of(self.text).at(start)));
        }
        let is_directive = self.rest().starts_with('%');
        self.at += "${".len();
        let strips_before = self.eat("~");
        let inner_start = self.at;
        let mut open_braces = 0;
        self.depth += 1;
        let inner_end = loop {
            match self.next_token()? {
                None => return Err(self.flaw(start, "the ${ or %{ is not closed")),
                Some((Token::Open('{'), _)) => open_braces += 1,
                Some((Token::Close('}'), range)) if open_braces == 0 => break range.start,
                Some((Token::Close('}'), _)) => open_braces -= 1,
                Some(_) => {}
            }
        };
        self.depth -= 1;
        let strips_after = self.text[inner_start..inner_end].ends_with('~');
        let inner = inner_start..inner_end - usize::from(strips_after);
        Ok(Piece::Sequence(Sequence { is_directive, inner, strips_before, strips_after }))
    }

    fn rest(&self) -> &'a str {
        &self.text[self.at..]
    }

    fn eat(&mut self, prefix: &str) -> bool {
        let is_there = self.rest().starts_with(prefix);
        if is_there {
            self.at += prefix.len();
        }
        is_there
    }

    fn skip_while(&mut self, belongs: impl Fn(char) -> bool) -> &'a str {
        let rest = self.rest();
        let length = rest.find(|c| !belongs(c)).unwrap_or(rest.len());
        self.at += length;
        &rest[..length]
    }

    fn flaw(&self, offset: usize, reason: &str) -> Flaw {
        Flaw::syntax(Lines::of(self.text).at(offset), reason)
    }
}

fn is_in_word(c: char) -> bool {
    c.is_alphanumeric() || c == '_' || c == '-'
}
