//! HCL's own syntax, through hcl-edit, whose tree alone has byte offsets.

use std::borrow::Cow;

use hcl::edit::expr::{Expression, ObjectKey, TraversalOperator};
use hcl::edit::structure::Structure;
use hcl::edit::template::{self, Directive, Strip, Template};
use hcl::edit::{Decorated, Ident, Span, parser, structure};

use super::{Body, Content, Element, Expr, Flaw, For, Item, Kind, Lines, Loop, Step};

const MOST_REPEATED_KEYS: usize = 100;

pub fn parse(text: &str) -> Result<Body, Flaw> {
    let mut text = Cow::Borrowed(text);
    for _ in 0..MOST_REPEATED_KEYS {
        match parser::parse_body(&text) {
            Ok(body) => return Ok(Reader { lines: Lines::of(&text), fixed_line: None }.body(&body)),
            Err(error) => {
                text = respell_repeated_key(&text, &error).ok_or_else(|| flaw(&error))?.into()
            }
        }
    }
    Err(Flaw {
        line: 1,
        reason: format!("it repeats more object keys than the limit of {MOST_REPEATED_KEYS}"),
    })
}

/// `fixed_line` is for a template that stands in one JSON string.
pub fn parse_template(text: &str, fixed_line: Option<u32>) -> Result<Vec<Element>, Flaw> {
    let template = parser::parse_template(text).map_err(|error| flaw(&error))?;
    Ok(Reader { lines: Lines::of(text), fixed_line }.template(
        &template,
        fixed_line.is_none(),
        [false; 2],
    ))
}

fn flaw(error: &parser::Error) -> Flaw {
    Flaw {
        line: error.location().line() as u32,
        reason: format!("syntax error: {}", error.message()),
    }
}

/// The engines let an object repeat a key, and hcl-edit does not. It compares spellings, though, so
/// `a`, `"a"` and `("a")` may stand together.
fn respell_repeated_key(text: &str, error: &parser::Error) -> Option<String> {
    let (before, rest) = text
        .split_at_checked(error.location().offset())
        .filter(|_| error.message().contains("redefined object key"))?;
    let is_key = |end: &usize| parser::parse_expr(rest[..*end].trim()).is_ok();
    let (key, after) = rest
        .split_at(rest.lines().next()?.match_indices(['=', ':']).map(|(end, _)| end).find(is_key)?);
    let key = key.trim();
    Some(if Ident::try_new(key).is_ok() {
        format!("{before}\"{key}\"{after}")
    } else {
        format!("{before}({key}){after}")
    })
}

struct Reader {
    lines: Lines,
    fixed_line: Option<u32>,
}

impl Reader {
    fn line(&self, node: &impl Span) -> u32 {
        self.fixed_line.unwrap_or_else(|| self.lines.at(node.span().map_or(0, |span| span.start)))
    }

    fn body(&self, body: &structure::Body) -> Body {
        let item = |structure: &Structure| match structure {
            Structure::Attribute(attribute) => {
                let content = Content::Attribute(self.expression(&attribute.value));
                Item { name: name(&attribute.key), line: self.line(attribute), content }
            }
            Structure::Block(block) => {
                let labels = block.labels.iter().map(|label| label.as_str().to_owned()).collect();
                Item {
                    name: name(&block.ident),
                    line: self.line(block),
                    content: Content::Block(labels, self.body(&block.body)),
                }
            }
        };
        Body { items: body.iter().map(item).collect() }
    }

    fn expression(&self, expression: &Expression) -> Expr {
        let line = self.line(expression);
        let read = |inner| self.expression(inner);
        let kind = match expression {
            Expression::Null(_) => Kind::Null,
            Expression::Bool(value) => Kind::Bool(*value.value()),
            Expression::Number(value) => Kind::Number(value.value().as_f64().unwrap_or(f64::NAN)),
            Expression::String(text) => return Expr::text(text, line),
            Expression::Parenthesis(inner) => return read(inner.inner()),
            Expression::Array(items) => Kind::List(items.iter().map(read).collect()),
            Expression::Object(object) => {
                let key = |key: &ObjectKey| match key {
                    ObjectKey::Ident(ident) => Expr::text(ident.as_str(), self.line(ident)),
                    ObjectKey::Expression(key) => self.expression(key),
                };
                Kind::Object(
                    object.iter().map(|(name, value)| (key(name), read(value.expr()))).collect(),
                )
            }
            Expression::StringTemplate(template) => {
                Kind::Template(self.template(template, false, [false; 2]))
            }
            Expression::HeredocTemplate(heredoc) => {
                Kind::Template(self.template(&heredoc.template, true, [false; 2]))
            }
            Expression::Variable(ident) => Kind::Variable(name(ident)),
            Expression::Conditional(choice) => Kind::Conditional(Box::new(
                [&choice.cond_expr, &choice.true_expr, &choice.false_expr].map(read),
            )),
            Expression::FuncCall(call) => Kind::Call {
                name: call
                    .name
                    .namespace
                    .iter()
                    .chain([&call.name.name])
                    .map(name)
                    .collect::<Vec<_>>()
                    .join("::"),
                args: call.args.iter().map(read).collect(),
                expands_last: call.args.expand_final(),
            },
            Expression::Traversal(traversal) => {
                let steps = traversal.operators.iter().map(|operator| self.step(operator, line));
                Kind::Traversal(Box::new(read(&traversal.expr)), steps.collect())
            }
            Expression::UnaryOp(operation) => {
                Kind::Unary(*operation.operator.value(), Box::new(read(&operation.expr)))
            }
            Expression::BinaryOp(operation) => Kind::Binary(
                *operation.operator.value(),
                Box::new([&operation.lhs_expr, &operation.rhs_expr].map(read)),
            ),
            Expression::ForExpr(each) => Kind::For(Box::new(For {
                over: self.over(
                    each.intro.key_var.as_ref(),
                    &each.intro.value_var,
                    &each.intro.collection_expr,
                ),
                key: each.key_expr.as_ref().map(read),
                value: read(&each.value_expr),
                groups: each.grouping,
                condition: each.cond.as_ref().map(|condition| read(&condition.expr)),
            })),
        };
        Expr { line, kind }
    }

    fn step(&self, operator: &TraversalOperator, line: u32) -> Step {
        match operator {
            TraversalOperator::GetAttr(ident) => Step::Attribute(name(ident)),
            TraversalOperator::Index(index) => Step::Index(self.expression(index)),
            TraversalOperator::LegacyIndex(index) => {
                Step::Index(Expr { line, kind: Kind::Number(*index.value() as f64) })
            }
            TraversalOperator::AttrSplat(_) => Step::Splat { is_full: false },
            TraversalOperator::FullSplat(_) => Step::Splat { is_full: true },
        }
    }

    fn over(
        &self,
        key: Option<&Decorated<Ident>>,
        value: &Decorated<Ident>,
        collection: &Expression,
    ) -> Loop {
        Loop { key: key.map(name), value: name(value), collection: self.expression(collection) }
    }

    /// `edges` says whether a `~` just outside the template strips its start and its end.
    fn template(&self, template: &Template, spans_lines: bool, edges: [bool; 2]) -> Vec<Element> {
        let element = |(index, element): (usize, &template::Element)| match element {
            template::Element::Literal(literal) => {
                let before = index.checked_sub(1).and_then(|index| template.get(index));
                let strips = [
                    before.map_or(edges[0], |before| outer_strips(before)[1]),
                    template.get(index + 1).map_or(edges[1], |next| outer_strips(next)[0]),
                ];
                let (text, skipped_lines) = strip(literal, strips, spans_lines);
                Element::Literal { text, line: self.line(literal) + skipped_lines, spans_lines }
            }
            template::Element::Interpolation(interpolation) => {
                Element::Value(self.expression(&interpolation.expr))
            }
            template::Element::Directive(directive) => {
                let between = |inner, open: Strip, close: Strip| {
                    self.template(inner, spans_lines, [open.strip_end(), close.strip_start()])
                };
                match &**directive {
                    Directive::If(choice) => {
                        let (then, otherwise, end) =
                            (&choice.if_expr, choice.else_expr.as_ref(), choice.endif_expr.strip);
                        Element::If(
                            self.expression(&then.cond_expr),
                            between(
                                &then.template,
                                then.strip,
                                otherwise.map_or(end, |otherwise| otherwise.strip),
                            ),
                            otherwise
                                .map(|otherwise| between(&otherwise.template, otherwise.strip, end))
                                .unwrap_or_default(),
                        )
                    }
                    Directive::For(each) => {
                        let head = &each.for_expr;
                        let over = self.over(
                            head.key_var.as_ref(),
                            &head.value_var,
                            &head.collection_expr,
                        );
                        Element::For(
                            over,
                            between(&head.template, head.strip, each.endfor_expr.strip),
                        )
                    }
                }
            }
        };
        template.iter().enumerate().map(element).collect()
    }
}

fn name(ident: &Decorated<Ident>) -> String {
    ident.as_str().to_owned()
}

/// Whether the element strips the text before it, and the text after it.
fn outer_strips(element: &template::Element) -> [bool; 2] {
    let (first, last) = match element {
        template::Element::Literal(_) => return [false; 2],
        template::Element::Interpolation(interpolation) => {
            (interpolation.strip, interpolation.strip)
        }
        template::Element::Directive(directive) => match &**directive {
            Directive::If(choice) => (choice.if_expr.strip, choice.endif_expr.strip),
            Directive::For(each) => (each.for_expr.strip, each.endfor_expr.strip),
        },
    };
    [first.strip_start(), last.strip_end()]
}

/// In a heredoc HCL strips within one line only, its line break included. Also returns how many
/// lines went from the start.
fn strip(text: &str, [start, end]: [bool; 2], spans_lines: bool) -> (String, u32) {
    let mut lines: Vec<&str> =
        if spans_lines { text.split_inclusive('\n').collect() } else { vec![text] };
    let mut skipped = 0;
    if let Some(first) = lines.first_mut().filter(|_| start) {
        skipped = u32::from(spans_lines && first.ends_with('\n') && first.trim().is_empty());
        *first = first.trim_start();
    }
    if let Some(last) = lines.last_mut().filter(|_| end) {
        *last = last.trim_end();
    }
    (lines.concat(), skipped)
}
