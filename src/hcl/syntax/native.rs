//! HCL's own syntax: hcl-edit parses the rewritten text, and its tree becomes ours.

use hcl_edit::expr::{Expression, ForExpr, FuncCall, ObjectKey, TraversalOperator};
use hcl_edit::structure::{self, Structure};
use hcl_edit::{Decorated, Formatted, Ident, Number, Span, parser};

use super::rewrite::Rewritten;
use super::tokens::Lexer;
use super::{
    Body, Content, Element, Expr, Flaw, For, Item, Kind, Lines, Loop, Step, UnaryOperator, template,
};

/// A passage is some text, and where its lines stand in their file.
pub struct Passage<'a> {
    pub text: &'a str,
    lines: Lines,
    numbering: Numbering,
}

#[derive(Clone, Copy)]
enum Numbering {
    From(u32),
    /// This is for a template that stands in one JSON string.
    AllAt(u32),
}

impl<'a> Passage<'a> {
    fn new(text: &'a str, numbering: Numbering) -> Self {
        Self { text, lines: Lines::of(text), numbering }
    }

    /// Returns text that was cut out of this one at `line`.
    pub fn part<'b>(&self, text: &'b str, line: u32) -> Passage<'b> {
        let numbering = if self.has_own_lines() { Numbering::From(line) } else { self.numbering };
        Passage::new(text, numbering)
    }

    pub fn has_own_lines(&self) -> bool {
        matches!(self.numbering, Numbering::From(_))
    }

    pub fn line_at(&self, offset: usize) -> u32 {
        self.in_file(self.lines.at(offset))
    }

    fn in_file(&self, own_line: u32) -> u32 {
        match self.numbering {
            Numbering::From(first) => first + own_line - 1,
            Numbering::AllAt(line) => line,
        }
    }

    fn parse<T>(
        &self,
        parse: fn(&str) -> Result<T, parser::Error>,
    ) -> Result<(T, Rewritten), Flaw> {
        let attempt = || {
            let mut rewritten = Rewritten::new(self.text)?;
            Ok((rewritten.parse(parse)?, rewritten))
        };
        attempt().map_err(|flaw: Flaw| Flaw { line: self.in_file(flaw.line), ..flaw })
    }
}

pub fn parse(text: &str) -> Result<Body, Flaw> {
    let source = Passage::new(without_bom(text), Numbering::From(1));
    let (body, rewritten) = source.parse(parser::parse_body)?;
    Converter::new(&source, &rewritten).body(&body)
}

/// Parses an expression that is given as a string on this line.
pub fn parse_expression(text: &str, line: u32) -> Result<Expr, Flaw> {
    expression(&Passage::new(&format!("({text}\n)"), Numbering::AllAt(line)))
}

pub fn expression(source: &Passage) -> Result<Expr, Flaw> {
    // The last line is one that the caller added.
    let last_line = source.line_at(source.text.rfind('\n').unwrap_or(0));
    let (expression, rewritten) = source
        .parse(parser::parse_expr)
        .map_err(|flaw| Flaw { line: flaw.line.min(last_line), ..flaw })?;
    Converter::new(source, &rewritten).expression(&expression)
}

/// `fixed_line` is for a template that stands in one JSON string.
pub fn parse_template(text: &str, fixed_line: Option<u32>) -> Result<Vec<Element>, Flaw> {
    let numbering = fixed_line.map_or(Numbering::From(1), Numbering::AllAt);
    let source = Passage::new(without_bom(text), numbering);
    template::elements(&Lexer::new(source.text).template_file()?, &source)
}

fn without_bom(text: &str) -> &str {
    text.strip_prefix('\u{feff}').unwrap_or(text)
}

struct Converter<'a> {
    source: &'a Passage<'a>,
    rewritten: &'a Rewritten,
    rewritten_lines: Lines,
}

impl<'a> Converter<'a> {
    fn new(source: &'a Passage<'a>, rewritten: &'a Rewritten) -> Self {
        Self { source, rewritten, rewritten_lines: Lines::of(&rewritten.text) }
    }

    fn line(&self, node: &impl Span) -> u32 {
        self.source.in_file(self.rewritten_lines.at(node.span().map_or(0, |span| span.start)))
    }

    fn body(&self, body: &structure::Body) -> Result<Body, Flaw> {
        let items = body.iter().map(|structure| self.item(structure)).collect::<Result<_, _>>()?;
        Ok(Body::new(items))
    }

    fn item(&self, structure: &Structure) -> Result<Item, Flaw> {
        match structure {
            Structure::Attribute(attribute) => {
                let content = Content::Attribute(self.expression(&attribute.value)?);
                Ok(Item { name: name(&attribute.key), line: self.line(attribute), content })
            }
            Structure::Block(block) => {
                let line = self.line(block);
                let labels: Vec<String> =
                    block.labels.iter().map(|label| label.as_str().to_owned()).collect();
                if labels.iter().any(|label| self.rewritten.template(label).is_some()) {
                    return Err(Flaw::syntax(line, "a label must be a plain string"));
                }
                let content = Content::Block(labels, self.body(&block.body)?.into());
                Ok(Item { name: name(&block.ident), line, content })
            }
        }
    }

    fn expression(&self, expression: &Expression) -> Result<Expr, Flaw> {
        let line = self.line(expression);
        let read = |inner| self.expression(inner);
        let kind = match expression {
            Expression::Null(_) => Kind::Null,
            Expression::Bool(value) => Kind::Bool(*value.value()),
            Expression::Number(value) => number(value, line),
            Expression::String(text) => match self.rewritten.template(text) {
                Some(template) => Kind::Template(template::elements(template, self.source)?),
                None => return Ok(Expr::text(text, line)),
            },
            Expression::StringTemplate(_) | Expression::HeredocTemplate(_) => {
                return Err(Flaw::syntax(line, "a template cannot start here"));
            }
            Expression::Parenthesis(inner) => return read(inner.inner()),
            Expression::Array(items) => {
                Kind::List(items.iter().map(read).collect::<Result<_, _>>()?)
            }
            Expression::Object(object) => {
                let items =
                    object.iter().map(|(key, value)| Ok((self.key(key)?, read(value.expr())?)));
                Kind::Object(items.collect::<Result<_, _>>()?)
            }
            Expression::Variable(ident) => Kind::Variable(name(ident)),
            Expression::Conditional(choice) => Kind::Conditional(Box::new([
                read(&choice.cond_expr)?,
                read(&choice.true_expr)?,
                read(&choice.false_expr)?,
            ])),
            Expression::FuncCall(call) => self.call(call)?,
            Expression::Traversal(traversal) => {
                let steps = traversal.operators.iter().map(|operator| self.step(operator, line));
                Kind::Traversal(Box::new(read(&traversal.expr)?), steps.collect::<Result<_, _>>()?)
            }
            Expression::UnaryOp(operation) => {
                Kind::Unary(*operation.operator.value(), Box::new(read(&operation.expr)?))
            }
            Expression::BinaryOp(operation) => Kind::Binary(
                *operation.operator.value(),
                Box::new([read(&operation.lhs_expr)?, read(&operation.rhs_expr)?]),
            ),
            Expression::ForExpr(each) => Kind::For(Box::new(self.for_expression(each)?)),
        };
        Ok(Expr { line, kind })
    }

    /// A bare word is the key itself, also where it is a keyword.
    fn key(&self, key: &ObjectKey) -> Result<Expr, Flaw> {
        match key {
            ObjectKey::Ident(ident) => Ok(Expr::text(ident.as_str(), self.line(ident))),
            ObjectKey::Expression(null @ Expression::Null(_)) => {
                Ok(Expr::text("null", self.line(null)))
            }
            ObjectKey::Expression(key) => self.expression(key),
        }
    }

    fn call(&self, call: &FuncCall) -> Result<Kind, Flaw> {
        let names: Vec<String> =
            call.name.namespace.iter().chain([&call.name.name]).map(name).collect();
        Ok(Kind::Call {
            name: names.join("::"),
            args: call.args.iter().map(|arg| self.expression(arg)).collect::<Result<_, _>>()?,
            expands_last: call.args.expand_final(),
        })
    }

    fn step(&self, operator: &TraversalOperator, line: u32) -> Result<Step, Flaw> {
        Ok(match operator {
            TraversalOperator::GetAttr(ident) => Step::Attribute(name(ident)),
            TraversalOperator::Index(index) => Step::Index(self.expression(index)?),
            TraversalOperator::LegacyIndex(index) => {
                Step::LegacyIndex(Expr { line, kind: Kind::Number(index.value().to_string()) })
            }
            TraversalOperator::AttrSplat(_) => Step::Splat { is_full: false },
            TraversalOperator::FullSplat(_) => Step::Splat { is_full: true },
        })
    }

    fn for_expression(&self, each: &ForExpr) -> Result<For, Flaw> {
        let over = Loop {
            key: each.intro.key_var.as_ref().map(name),
            value: name(&each.intro.value_var),
            collection: self.expression(&each.intro.collection_expr)?,
        };
        Ok(For {
            over,
            key: each.key_expr.as_ref().map(|key| self.expression(key)).transpose()?,
            value: self.expression(&each.value_expr)?,
            groups: each.grouping,
            condition: each.cond.as_ref().map(|cond| self.expression(&cond.expr)).transpose()?,
        })
    }
}

fn name(ident: &Decorated<Ident>) -> String {
    ident.as_str().to_owned()
}

/// Reads a number from its text, as hcl-edit's own value has only 64 bits.
fn number(number: &Formatted<Number>, line: u32) -> Kind {
    let written =
        number.as_repr().map_or_else(|| number.value().to_string(), |repr| repr.to_string());
    let digits = Kind::Number(written.trim_start_matches(|c: char| !c.is_ascii_digit()).to_owned());
    if written.starts_with('-') {
        return Kind::Unary(UnaryOperator::Neg, Box::new(Expr { line, kind: digits }));
    }
    digits
}
