//! The parts of an expression, and the names that it uses.

use std::collections::BTreeSet;

use super::{Element, Expr, Kind, Loop, Step};

impl Expr {
    /// Returns the first names of its references, except for those that its own loops bind.
    pub fn free_names(&self) -> BTreeSet<&str> {
        match &self.kind {
            Kind::Variable(name) => BTreeSet::from([name.as_str()]),
            Kind::Template(elements) | Kind::JsonString(_, Ok(elements)) => in_template(elements),
            Kind::For(each) => {
                let body = each.key.iter().chain([&each.value]).chain(&each.condition);
                in_loop(&each.over, body.flat_map(Self::free_names).collect())
            }
            _ => self.parts().into_iter().flat_map(Self::free_names).collect(),
        }
    }

    /// Returns the expressions that lie directly in this one.
    pub fn parts(&self) -> Vec<&Self> {
        match &self.kind {
            Kind::Template(elements) | Kind::JsonString(_, Ok(elements)) => {
                let in_element = |element| match element {
                    &Element::Literal { .. } => None,
                    Element::Value(expr) | Element::If(expr, ..) => Some(expr),
                    Element::For(over, _) => Some(&over.collection),
                };
                flattened(elements).into_iter().filter_map(in_element).collect()
            }
            Kind::For(each) => {
                let always = [&each.over.collection, &each.value].into_iter();
                always.chain(&each.key).chain(&each.condition).collect()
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
            Kind::Null
            | Kind::Bool(_)
            | Kind::Number(_)
            | Kind::Variable(_)
            | Kind::JsonString(_, Err(_)) => Vec::new(),
        }
    }

    /// Returns the text that is written out in a template, and not that of its parts.
    pub fn own_literals(&self) -> Vec<&str> {
        let (Kind::Template(elements) | Kind::JsonString(_, Ok(elements))) = &self.kind else {
            return Vec::new();
        };
        let texts = flattened(elements).into_iter().filter_map(|element| match element {
            Element::Literal { text, .. } => Some(text.as_str()),
            _ => None,
        });
        texts.collect()
    }
}

/// Returns the elements, with those in their branches and loops.
fn flattened(elements: &[Element]) -> Vec<&Element> {
    let mut all = Vec::new();
    for element in elements {
        all.push(element);
        match element {
            Element::If(_, then, otherwise) => {
                all.extend([then, otherwise].into_iter().flat_map(|it| flattened(it)))
            }
            Element::For(_, body) => all.extend(flattened(body)),
            Element::Literal { .. } | Element::Value(_) => {}
        }
    }
    all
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
