//! All that a value may come to, for a reader that lists every case and need not choose one.

use super::expansion::{counted, keyed};
use super::{Context, Evaluator};
use crate::hcl::syntax::Expr;
use crate::hcl::values::{Members, Shape, Value};

/// These are `index`, or `key` and `value`, of each element. `None` stands for any that are unknown.
type Elements = Vec<Option<Members>>;

/// A value that has more counts as unknown. Each condition may double them.
const MOST_CASES: usize = 64;

/// Returns the value itself or, where an unknown condition chooses between some, each of those.
fn cases(value: &Value) -> Vec<&Value> {
    let mut cases = Vec::new();
    let mut waiting = vec![value];
    while let Some(next) = waiting.pop() {
        match next {
            _ if cases.len() > MOST_CASES => return vec![value],
            Value::Unknown(unknown) if let Shape::Either(both) = &unknown.shape => {
                waiting.extend(both)
            }
            case => cases.push(case),
        }
    }
    cases
}

fn element(key: Value, value: &Value) -> Option<Members> {
    Some([("key".to_owned(), key), ("value".to_owned(), value.clone())].into())
}

impl Evaluator<'_> {
    /// Returns the texts of a string or a list, with a hole for what is unknown. Null and "" give none.
    pub fn possible_texts(&mut self, value: &Value) -> Vec<String> {
        let mut texts = Vec::new();
        for case in cases(value) {
            let items = case.as_items().unwrap_or(std::slice::from_ref(case));
            for item in items.iter().flat_map(cases) {
                texts.extend(self.text_or_hole(item).map(|text| text.string.clone()));
            }
        }
        texts.retain(|text| !text.is_empty());
        texts
    }

    pub fn possible_counts(&mut self, context: Context, count: &Expr) -> Elements {
        let value = self.value(context, count);
        let of_case = |case| match counted(case) {
            Ok(all) => all.into_iter().map(Some).collect(),
            Err(_) => vec![None],
        };
        cases(&value).into_iter().map(of_case).max_by_key(Vec::len).unwrap_or_default()
    }

    pub fn possible_elements(&mut self, context: Context, for_each: &Expr) -> Elements {
        let value = self.value(context, for_each);
        let mut elements = Elements::new();
        for case in cases(&value) {
            match &self.force(case.clone()) {
                Value::Tuple(items) | Value::List(_, items) => {
                    elements.extend(
                        items.iter().enumerate().map(|(at, item)| element(at.into(), item)),
                    );
                }
                Value::Unknown(unknown) => match &unknown.shape {
                    Shape::Entries(entries) => {
                        elements
                            .extend(entries.iter().map(|it| element(it.key.clone(), &it.value)));
                    }
                    _ => elements.push(None),
                },
                collection => match keyed(collection) {
                    Ok(all) => elements.extend(all.into_iter().map(Some)),
                    Err(_) => elements.push(None),
                },
            }
        }
        elements
    }
}
