//! `for`, over collections of which all, some or nothing is known.

use std::collections::BTreeMap;

use super::{Bindings, Context, Decision, Errors, Evaluation, Evaluator, opaque};
use crate::hcl::Cause;
use crate::hcl::syntax::{Expr, For, Loop};
use crate::hcl::values::{Entry, Members, Shape, Value};

/// Of a collection of unknown length, this many elements are tried. With none, one and two, a
/// separator shows as well as an element.
const ROUNDS_TRIED: usize = 2;

/// The rounds are what a loop goes over.
pub(super) struct Rounds {
    pub entries: Vec<Entry>,
    /// It is set where the entries only stand for the real ones.
    unknown_part: Option<Cause>,
}

impl Evaluator<'_> {
    pub(super) fn rounds(&mut self, context: Context, over: &Loop) -> Result<Rounds, Cause> {
        let collection = self.part(context, &over.collection)?;
        let certain =
            |key: Value, value: &Value| Entry { key, value: value.clone(), depends_on: None };
        let entries: Vec<Entry> = match self.force(collection) {
            Value::Unknown(unknown) => {
                let entries = match &unknown.shape {
                    Shape::Entries(entries) => entries.clone(),
                    _ => self.stand_in_entries(context, &over.collection, &unknown.cause),
                };
                self.spend(entries.len());
                return Ok(Rounds { entries, unknown_part: Some(unknown.cause.clone()) });
            }
            Value::Object(members) | Value::Map(_, members) => {
                members.iter().map(|(name, item)| certain(name.as_str().into(), item)).collect()
            }
            Value::Set(_, items) => items.iter().map(|item| certain(item.clone(), item)).collect(),
            Value::Tuple(items) | Value::List(_, items) => {
                items.iter().enumerate().map(|(index, item)| certain(index.into(), item)).collect()
            }
            other => {
                let reason = other.mismatch("a collection").into_reason();
                return Err(context.cause(over.collection.line, reason));
            }
        };
        self.spend(entries.len());
        Ok(Rounds { entries, unknown_part: None })
    }

    fn stand_in_entries(&self, context: Context, collection: &Expr, cause: &Cause) -> Vec<Entry> {
        let of_loop =
            cause.makes_unknown("the loop's collection", &context.file.place(collection.line));
        let mut entries = Vec::new();
        for round in 0..ROUNDS_TRIED {
            let depends_on =
                match self.decide(self.fork_at(context, collection).then(round), of_loop.clone()) {
                    Decision::Made(false) => break,
                    Decision::Made(true) => None,
                    Decision::Open(cause) => Some(cause),
                };
            entries.push(Entry {
                key: opaque(cause.clone()),
                value: opaque(cause.clone()),
                depends_on,
            });
        }
        entries
    }

    /// Does `work` with the loop's variables bound to the entry, which is the loop's `number`th.
    pub(super) fn in_round<T>(
        &mut self,
        context: Context,
        over: &Loop,
        (number, entry): (usize, &Entry),
        work: impl FnOnce(&mut Self, Context) -> T,
    ) -> T {
        let mut values = Members::from([(over.value.clone(), entry.value.clone())]);
        if let Some(key) = &over.key {
            values.entry(key.clone()).or_insert_with(|| entry.key.clone());
        }
        let bindings = Bindings { values: &values, outer: context.bindings };
        work(
            self,
            Context { bindings: Some(&bindings), round: context.round.then(number), ..context },
        )
    }

    pub(super) fn for_expression(&mut self, context: Context, each: &For) -> Evaluation {
        let Rounds { entries, unknown_part } = self.rounds(context, &each.over)?;
        if entries.is_empty() {
            self.check_filter(context, each)?;
        }
        let mut kept = Vec::new();
        for round in entries.iter().enumerate() {
            let entry = self.in_round(context, &each.over, round, |this, context| match &round
                .1
                .depends_on
            {
                None => this.entry(context, each),
                Some(cause) => {
                    let entry = this.tentatively(context, |this| this.entry(context, each));
                    let stand_in = Entry {
                        key: opaque(cause.clone()),
                        value: opaque(cause.clone()),
                        depends_on: None,
                    };
                    let entry = entry.unwrap_or(Some(stand_in));
                    Ok(entry.map(|entry| Entry { depends_on: Some(cause.clone()), ..entry }))
                }
            })?;
            kept.extend(entry);
        }
        let undecided = kept.iter().find_map(|entry| entry.depends_on.clone());
        let unknown_key = kept.iter().find_map(|entry| self.why_unknown(&entry.key));
        match undecided.or(unknown_part).or(unknown_key) {
            Some(cause) if each.groups => Ok(opaque(cause)),
            Some(cause) => Ok(unknown_entries(kept, each, cause)),
            None if each.key.is_none() => {
                Ok(Value::tuple(kept.into_iter().map(|entry| entry.value)))
            }
            None => object_of(kept, each).map_err(|reason| context.cause(each.value.line, reason)),
        }
    }

    /// HCL tries the condition once before the first round, so it can fail even with no round.
    fn check_filter(&mut self, context: Context, each: &For) -> Result<(), Cause> {
        let (Some(condition), Errors::Caught(_)) = (&each.condition, &self.errors) else {
            return Ok(());
        };
        let any = opaque(context.cause(condition.line, "the loop has no round"));
        let entry = Entry { key: any.clone(), value: any, depends_on: None };
        let (outcome, risk) = self.in_round(context, &each.over, (0, &entry), |this, context| {
            this.catching(context, condition)
        });
        match (outcome, risk) {
            (Err(cause), Some(_)) => self.may_fail(&cause),
            (Err(cause), None) => return Err(cause),
            (Ok(value), _) if value.to_bool().is_err() && self.why_unknown(&value).is_none() => {
                return Err(context.cause(condition.line, "the condition must be a bool"));
            }
            (Ok(_), _) => {}
        }
        Ok(())
    }

    /// Returns what one round gives, unless the condition drops it. A tuple's key is null for now.
    fn entry(&mut self, context: Context, each: &For) -> Result<Option<Entry>, Cause> {
        let decision = match &each.condition {
            Some(condition) => self.condition(context, condition)?,
            None => Decision::Made(true),
        };
        let depends_on = match decision {
            Decision::Made(false) => return Ok(None),
            Decision::Made(true) => None,
            Decision::Open(cause) => Some(cause),
        };
        let mut evaluate = |expr: &Expr| match depends_on {
            Some(_) => Ok(self.tentatively(context, |this| this.value(context, expr))),
            None => self.part(context, expr),
        };
        let key = each.key.as_ref().map_or(Ok(Value::NULL), &mut evaluate)?;
        Ok(Some(Entry { key, value: evaluate(&each.value)?, depends_on }))
    }
}

/// Returns the entries in the order in which a later loop visits them, as far as that is known.
fn unknown_entries(mut entries: Vec<Entry>, each: &For, cause: Cause) -> Value {
    entries.sort_by_cached_key(|entry| entry.key.to_str().ok());
    for entry in &mut entries {
        entry.key = match entry.key.to_text() {
            Ok(name) if each.key.is_some() => Value::Text(name),
            _ => opaque(cause.clone()),
        };
    }
    Value::unknown(cause, Shape::Entries(entries))
}

fn object_of(entries: Vec<Entry>, each: &For) -> Result<Value, String> {
    let mut groups = BTreeMap::<String, Vec<Value>>::new();
    for Entry { key, value, .. } in entries {
        let group =
            groups.entry(key.to_str().map_err(|failure| failure.into_reason())?).or_default();
        if !group.is_empty() && !each.groups {
            return Err("two elements have the same key".to_owned());
        }
        group.push(value);
    }
    let member = |(name, mut group): (String, Vec<Value>)| {
        (name, if each.groups { Value::tuple(group) } else { group.remove(0) })
    };
    Ok(groups.into_iter().map(member).collect::<Members>().into())
}
