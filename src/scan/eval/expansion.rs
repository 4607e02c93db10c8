//! A component's `expansion` block, by which Terragrunt reads the component once for each element.
//!
//! <https://docs.terragrunt.com/reference/hcl/blocks/#expansion>

use std::sync::Arc;

use super::{ConfigLayer, Evaluator};
use crate::hcl::values::{Answer, Failure, Members, Value};
use crate::hcl::{Cause, Fork};
use crate::scan::schema;
use crate::scan::terragrunt::Component;
use crate::support::limits;

/// An instance is one element of an expansion.
#[derive(Clone, Default)]
pub struct Instance {
    /// These are `each` or `count`.
    pub(super) names: Arc<Members>,
    /// It tells one element from another.
    pub(super) round: Fork,
}

impl Instance {
    /// A component in an `autoinclude` also sees the names of the block that it is in.
    fn inner(&self, name: &str, round: usize, members: Members) -> Self {
        let mut names = Members::clone(&self.names);
        names.insert(name.to_owned(), members.into());
        Self { names: names.into(), round: self.round.then(round) }
    }
}

impl Evaluator<'_> {
    /// Returns the component once for each element. It stops one past the limit of a stack.
    pub fn instances_of(&mut self, component: &Component) -> Result<Vec<Component>, Cause> {
        let fail = |reason: &str| Cause::new(component.place.clone(), reason);
        let layer = self.component_layer(component)?;
        let body = match &layer.blocks("expansion", 0)?[..] {
            [] => return Ok(vec![component.clone()]),
            [block] => block.body.clone(),
            _ => return Err(fail("a block may have one expansion")),
        };
        schema::EXPANSION.check(&layer.file, &body)?;
        let layer = ConfigLayer { body, ..layer };
        let (name, expr) = match ["count", "for_each"].map(|name| layer.body.attribute(name)) {
            [Some(count), None] => ("count", count),
            [None, Some(for_each)] => ("each", for_each),
            _ => return Err(fail("an expansion has either count or for_each")),
        };
        let value = self.value(layer.context(), expr);
        let value = self.force(value);
        let is_set = matches!(value, Value::Set(..));
        let keys = if is_set { value.parts() } else { Vec::new() };
        if let Some(cause) = [&value].into_iter().chain(keys).find_map(|it| self.why_unknown(it)) {
            return Err(cause.makes_unknown("the expansion", &component.place));
        }
        let elements = if name == "count" { counted(&value) } else { keyed(&value) };
        let elements = elements.map_err(|failure| fail(&failure.into_reason()))?;
        let instance_of = |(round, members)| Component {
            instance: component.instance.inner(name, round, members),
            ..component.clone()
        };
        Ok(elements.into_iter().enumerate().map(instance_of).collect())
    }
}

pub(super) fn counted(count: &Value) -> Answer<Vec<Members>> {
    let count = count.to_index()?.min(limits::UNITS_PER_STACK + 1);
    Ok((0..count).map(|index| [("index".to_owned(), index.into())].into()).collect())
}

pub(super) fn keyed(collection: &Value) -> Answer<Vec<Members>> {
    let each = |key: String, value: &Value| {
        Members::from([("key".to_owned(), key.into()), ("value".to_owned(), value.clone())])
    };
    match collection {
        Value::Set(_, items) => items.iter().map(|item| Ok(each(item.to_str()?, item))).collect(),
        Value::Object(members) | Value::Map(_, members) => {
            Ok(members.iter().map(|(key, value)| each(key.clone(), value)).collect())
        }
        _ => Err(Failure::Refused("for_each takes a map or a set, as toset gives".to_owned())),
    }
}
