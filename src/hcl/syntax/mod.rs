//! One tree for HCL and its JSON form, with a line for everything that a message may point at.

mod generated;
mod json;
mod names;
mod native;
mod rewrite;
mod template;
mod tokens;

use std::borrow::Cow;
use std::collections::HashMap;
use std::sync::Arc;

pub use hcl_edit::expr::{BinaryOperator, UnaryOperator};

pub use self::generated::parse_generated;
pub use self::json::JsonMembers;
pub use self::native::{parse_expression, parse_template};
use self::tokens::{Lexer, Token};
use crate::support::limits;

/// A flaw is something wrong with a file, on a line of it.
#[derive(Clone, Debug)]
pub struct Flaw {
    pub line: u32,
    pub reason: String,
}

impl Flaw {
    fn syntax(line: u32, reason: &str) -> Self {
        Self { line, reason: format!("syntax error: {reason}") }
    }

    fn too_deep(line: u32) -> Self {
        Self { line, reason: format!("it is nested deeper than the limit of {}", limits::NESTING) }
    }
}

pub const NOT_UTF8: &str = "it is not UTF-8 text; save it as UTF-8";

/// The engines take any bytes in a comment, such as those of an older code page.
pub fn parse_file(bytes: &[u8], is_json: bool) -> Result<Body, Flaw> {
    let text = String::from_utf8_lossy(bytes);
    if let Cow::Owned(text) = &text {
        let mut lexer = Lexer::new(text);
        while let Some((token, range)) = lexer.next_token()? {
            let is_damaged = text[range.clone()].contains(char::REPLACEMENT_CHARACTER);
            if is_damaged && !matches!(token, Token::Comment) {
                return Err(Flaw {
                    line: Lines::of(text).at(range.start),
                    reason: NOT_UTF8.into(),
                });
            }
        }
    }
    parse(&text, is_json)
}

/// Tells whether every bracket, string and comment that the text opens is closed in it, and no
/// other.
pub fn is_balanced(text: &str) -> bool {
    let mut lexer = Lexer::new(text);
    let mut depth = 0_usize;
    loop {
        match lexer.next_token() {
            Ok(None) => return depth == 0,
            Ok(Some((Token::Open(_), _))) => depth += 1,
            Ok(Some((Token::Close(_), _))) if depth > 0 => depth -= 1,
            Ok(Some((Token::Close(_), _))) | Err(_) => return false,
            Ok(Some((Token::Symbol('*'), range))) if text[range.end..].starts_with('/') => {
                return false;
            }
            Ok(Some(_)) => {}
        }
    }
}

pub fn parse(text: &str, is_json: bool) -> Result<Body, Flaw> {
    if is_json { json::parse(text) } else { native::parse(text) }
}

/// A body is the attributes and blocks of a file or of a block.
///
/// <https://github.com/hashicorp/hcl/blob/main/hclsyntax/spec.md>
#[derive(Clone, Debug, Default)]
pub struct Body {
    pub items: Vec<Item>,
    /// This is where the items of each name are, in a body that is too long to search each time.
    index: Option<HashMap<String, Vec<usize>>>,
}

#[derive(Clone, Debug)]
pub struct Item {
    pub name: String,
    pub line: u32,
    content: Content,
}

#[derive(Clone, Debug)]
enum Content {
    Attribute(Expr),
    Block(Vec<String>, Arc<Body>),
    /// JSON does not say which of the two it means; the reader's question decides.
    Json(Expr),
}

impl Item {
    fn value(&self) -> Option<&Expr> {
        match &self.content {
            Content::Attribute(value) | Content::Json(value) => Some(value),
            Content::Block(..) => None,
        }
    }
}

/// A block is a body with its labels, in native syntax or in JSON.
pub struct Block<'a> {
    pub labels: Vec<&'a str>,
    pub line: u32,
    pub body: &'a Arc<Body>,
}

impl Body {
    fn new(mut items: Vec<Item>) -> Self {
        const LONGEST_SEARCHED: usize = 32;
        items.shrink_to_fit();
        if items.len() <= LONGEST_SEARCHED {
            return Self { items, index: None };
        }
        let mut index = HashMap::<String, Vec<usize>>::new();
        for (position, item) in items.iter().enumerate() {
            index.entry(item.name.clone()).or_default().push(position);
        }
        Self { items, index: Some(index) }
    }

    /// Returns the attributes and blocks of this name.
    pub fn named(&self, name: &str) -> Vec<&Item> {
        match &self.index {
            Some(index) => {
                index.get(name).into_iter().flatten().map(|at| &self.items[*at]).collect()
            }
            None => self.items.iter().filter(|item| item.name == name).collect(),
        }
    }

    pub fn attributes(&self) -> impl Iterator<Item = (&Item, &Expr)> {
        self.items.iter().filter_map(|item| Some((item, item.value()?)))
    }

    /// Of its blocks, unless it is JSON.
    pub fn inner_bodies(&self) -> impl Iterator<Item = &Self> {
        self.items.iter().filter_map(|item| match &item.content {
            Content::Block(_, body) => Some(&**body),
            Content::Attribute(_) | Content::Json(_) => None,
        })
    }

    pub fn attribute(&self, name: &str) -> Option<&Expr> {
        self.named(name).into_iter().find_map(Item::value)
    }

    /// Returns an attribute that cannot be JSON's spelling of a block.
    pub fn plain_attribute(&self, name: &str) -> Option<&Expr> {
        self.named(name).into_iter().find_map(|item| match &item.content {
            Content::Json(Expr { kind: Kind::JsonObject(_) | Kind::List(_), .. })
            | Content::Block(..) => None,
            Content::Attribute(value) | Content::Json(value) => Some(value),
        })
    }

    /// Returns the blocks of one kind, each with at least `labels` labels.
    pub fn blocks(&self, kind: &str, labels: usize) -> Result<Vec<Block<'_>>, Flaw> {
        let mut blocks = Vec::new();
        for item in self.named(kind) {
            match &item.content {
                Content::Block(found, _) if found.len() < labels => {
                    return Err(Flaw {
                        line: item.line,
                        reason: format!(
                            "a {kind} block needs {}",
                            crate::support::phrase::count(labels, "label")
                        ),
                    });
                }
                Content::Block(found, body) => blocks.push(Block {
                    labels: found.iter().map(String::as_str).collect(),
                    line: item.line,
                    body,
                }),
                Content::Json(value) => {
                    json_blocks(kind, value, labels, &[], item.line, &mut blocks)?
                }
                Content::Attribute(_) => {}
            }
        }
        Ok(blocks)
    }
}

fn json_blocks<'a>(
    kind: &str,
    value: &'a Expr,
    wanted: usize,
    labels: &[&'a str],
    line: u32,
    out: &mut Vec<Block<'a>>,
) -> Result<(), Flaw> {
    match &value.kind {
        Kind::Null => {}
        Kind::List(items) => items
            .iter()
            .try_for_each(|item| json_blocks(kind, item, wanted, labels, item.line, out))?,
        Kind::JsonObject(body) if labels.len() == wanted => {
            out.push(Block { labels: labels.to_vec(), line, body })
        }
        Kind::JsonObject(body) => {
            for (item, inner) in body.attributes() {
                json_blocks(
                    kind,
                    inner,
                    wanted,
                    &[labels, &[&item.name]].concat(),
                    item.line,
                    out,
                )?;
            }
        }
        _ => {
            return Err(Flaw {
                line,
                reason: format!("{kind} must be an object, not a single value"),
            });
        }
    }
    Ok(())
}

#[derive(Clone, Debug)]
pub struct Expr {
    pub line: u32,
    pub kind: Kind,
}

#[derive(Clone, Debug)]
pub enum Kind {
    Null,
    Bool(bool),
    /// It is kept as it is written.
    Number(String),
    Template(Vec<Element>),
    Variable(String),
    List(Vec<Expr>),
    Object(Vec<(Expr, Expr)>),
    JsonObject(Arc<Body>),
    Call {
        name: String,
        args: Vec<Expr>,
        expands_last: bool,
    },
    Traversal(Box<Expr>, Vec<Step>),
    Conditional(Box<[Expr; 3]>),
    Unary(UnaryOperator, Box<Expr>),
    Binary(BinaryOperator, Box<[Expr; 2]>),
    For(Box<For>),
    /// This is its text, and what it is as a template.
    JsonString(String, Result<Vec<Element>, Flaw>),
}

/// A step is one part of a traversal, such as `.name` or `[0]`.
#[derive(Clone, Debug)]
pub enum Step {
    Attribute(String),
    Index(Expr),
    /// This is written as `.0`.
    LegacyIndex(Expr),
    /// `[*]` applies all later steps to each element, `.*` only the attributes.
    Splat {
        is_full: bool,
    },
}

/// A loop is the head of a `for`: its variables and its collection.
#[derive(Clone, Debug)]
pub struct Loop {
    pub key: Option<String>,
    pub value: String,
    pub collection: Expr,
}

#[derive(Clone, Debug)]
pub struct For {
    pub over: Loop,
    pub key: Option<Expr>,
    pub value: Expr,
    pub groups: bool,
    pub condition: Option<Expr>,
}

#[derive(Clone, Debug)]
pub enum Element {
    /// In a heredoc each line of the text is a line of the file; in a quoted string none is.
    Literal {
        text: String,
        line: u32,
        spans_lines: bool,
    },
    Value(Expr),
    If(Expr, Vec<Element>, Vec<Element>),
    For(Loop, Vec<Element>),
}

impl Expr {
    fn text(text: &str, line: u32) -> Self {
        Self {
            line,
            kind: Kind::Template(vec![Element::Literal {
                text: text.to_owned(),
                line,
                spans_lines: false,
            }]),
        }
    }

    pub fn literal(&self) -> Option<&str> {
        match &self.kind {
            Kind::Template(elements) | Kind::JsonString(_, Ok(elements)) => {
                match elements.as_slice() {
                    [Element::Literal { text, .. }] => Some(text),
                    _ => None,
                }
            }
            _ => None,
        }
    }

    /// The names of a reference such as `aws.east` or `aws_vpc.main[0]`, quoted or not.
    pub fn reference(&self) -> Option<Vec<&str>> {
        match &self.kind {
            Kind::Variable(name) => Some(vec![name]),
            // The name of a provider may be a keyword.
            Kind::Null => Some(vec!["null"]),
            Kind::Traversal(root, steps) => {
                let names = steps.iter().filter_map(|step| {
                    if let Step::Attribute(name) = step { Some(name.as_str()) } else { None }
                });
                Some(root.reference()?.into_iter().chain(names).collect())
            }
            Kind::Template(elements) | Kind::JsonString(_, Ok(elements)) => match elements
                .first()?
            {
                Element::Literal { text, .. } => Some(text.split('[').next()?.split('.').collect()),
                Element::Value(inner) if elements.len() == 1 => inner.reference(),
                _ => None,
            },
            _ => None,
        }
    }
}

/// This turns byte offsets into line numbers.
struct Lines(Vec<usize>);

impl Lines {
    fn of(text: &str) -> Self {
        Self(text.match_indices('\n').map(|(offset, _)| offset).collect())
    }

    fn at(&self, offset: usize) -> u32 {
        self.0.partition_point(|end| *end < offset) as u32 + 1
    }
}
