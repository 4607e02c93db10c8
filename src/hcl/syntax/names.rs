//! The names that an expression uses.

use std::collections::BTreeSet;

use super::{Element, Expr, Kind, Loop, Step};

impl Expr {
    /// Returns the first names of its references, except for those that its own loops bind.
    pub fn free_names(&self) -> BTreeSet<&str> {
        let parts: Vec<&Expr> = match &self.kind {
            Kind::Variable(name) => return BTreeSet::from([name.as_str()]),
            Kind::Template(elements) | Kind::JsonString(_, Ok(elements)) => {
                return in_template(elements);
            }
            Kind::For(each) => {
                let body = each.key.iter().chain([&each.value]).chain(&each.condition);
                return in_loop(&each.over, body.flat_map(Self::free_names).collect());
            }
            Kind::List(items) | Kind::Call { args: items, .. } => items.iter().collect(),
            Kind::Object(items) => items.iter().flat_map(|(key, value)| [key, value]).collect(),
            Kind::JsonObject(body) => body.attributes().map(|(_, value)| value).collect(),
            Kind::Traversal(root, steps) => {
                let indexes = steps.iter().filter_map(|step| match step {
                    Step::Index(index) => Some(index),
                    _ => None,
                });
                indexes.chain([&**root]).collect()
            }
            Kind::Conditional(parts) => parts.iter().collect(),
            Kind::Unary(_, operand) => vec![operand],
            Kind::Binary(_, operands) => operands.iter().collect(),
            Kind::Null | Kind::Bool(_) | Kind::Number(_) | Kind::JsonString(_, Err(_)) => {
                Vec::new()
            }
        };
        parts.into_iter().flat_map(Self::free_names).collect()
    }
}

fn in_template(elements: &[Element]) -> BTreeSet<&str> {
    let mut names = BTreeSet::new();
    for element in elements {
        match element {
            Element::Literal { .. } => {}
            Element::Value(expr) => names.extend(expr.free_names()),
            Element::If(condition, then, otherwise) => {
                names.extend(condition.free_names());
                names.extend(in_template(then));
                names.extend(in_template(otherwise));
            }
            Element::For(over, body) => names.extend(in_loop(over, in_template(body))),
        }
    }
    names
}

fn in_loop<'a>(over: &'a Loop, mut names: BTreeSet<&'a str>) -> BTreeSet<&'a str> {
    for bound in over.key.iter().chain([&over.value]) {
        names.remove(bound.as_str());
    }
    names.extend(over.collection.free_names());
    names
}
