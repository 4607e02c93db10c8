//! Strings, heredocs and template files. An unknown part leaves a hole, and the rest stays readable.

use std::sync::Arc;

use super::{Context, Decision, Evaluation, Evaluator, TOO_MUCH_WORK, opaque};
use crate::hcl::syntax::{Element, Expr, Loop};
use crate::hcl::values::{Text, Value};
use crate::hcl::{Cause, Place};
use crate::support::limits;

impl Evaluator<'_> {
    pub(super) fn template(
        &mut self,
        context: Context,
        elements: &[Element],
        line: u32,
    ) -> Evaluation {
        // "${x}" is x itself, whatever its type.
        if let [Element::Value(only)] = elements {
            return self.evaluate(context, only);
        }
        let mut text = Text::default();
        self.render(context, elements, &mut text)?;
        Ok(self.within_limits(text.into(), &context.file.place(line)))
    }

    /// Counts the work of making the value.
    pub(super) fn within_limits(&mut self, value: Value, place: &Place) -> Value {
        let (bytes, elements) = match &value {
            Value::Text(text) => (text.string.len(), 0),
            Value::Object(members) | Value::Map(_, members) => (0, members.len()),
            other => (0, other.as_items().map_or(0, <[Value]>::len)),
        };
        if self.spend(bytes / 64 + elements) && bytes as u64 <= limits::CONFIG_FILE_BYTES {
            return value;
        }
        opaque(Cause::new(place.clone(), TOO_MUCH_WORK))
    }

    fn render(
        &mut self,
        context: Context,
        elements: &[Element],
        out: &mut Text,
    ) -> Result<(), Cause> {
        for element in elements {
            // The caller then finds the text too long.
            if out.string.len() as u64 > limits::CONFIG_FILE_BYTES {
                break;
            }
            match element {
                Element::Literal { text, line, spans_lines } => {
                    let place = context.file.place(*line);
                    out.push(&Text::written_at(text, place.clone(), *spans_lines), &place);
                }
                Element::Value(expr) => {
                    let text = self.interpolate(context, expr)?;
                    out.push(&text, &context.file.place(expr.line));
                }
                Element::If(condition, then, otherwise) => {
                    match self.condition(context, condition)? {
                        Decision::Made(true) => self.render(context, then, out)?,
                        Decision::Made(false) => self.render(context, otherwise, out)?,
                        Decision::Open(cause) => {
                            self.render_choice(context, cause, [then, otherwise], out)
                        }
                    }
                }
                Element::For(over, body) => self.render_loop(context, over, body, out)?,
            }
        }
        Ok(())
    }

    fn interpolate(&mut self, context: Context, expr: &Expr) -> Result<Arc<Text>, Cause> {
        let value = self.part(context, expr)?;
        self.text_or_hole(&value).or_else(|failure| {
            let stand_in =
                self.tolerate(context, context.cause(expr.line, failure.into_reason()))?;
            Ok(self.text_or_hole(&stand_in).unwrap_or_default())
        })
    }

    fn render_loop(
        &mut self,
        context: Context,
        over: &Loop,
        body: &[Element],
        out: &mut Text,
    ) -> Result<(), Cause> {
        for round in self.rounds(context, over)?.entries.iter().enumerate() {
            self.in_round(context, over, round, |this, context| {
                match round.1.depends_on.clone() {
                    Some(cause) => this.render_choice(context, cause, [body, &[]], out),
                    None => this.render(context, body, out)?,
                }
                Ok(())
            })?;
        }
        Ok(())
    }

    fn render_choice(
        &mut self,
        context: Context,
        cause: Cause,
        ways: [&[Element]; 2],
        out: &mut Text,
    ) {
        let alternatives = ways.map(|elements| {
            let mut text = Text::default();
            let value =
                match self.tentatively(context, |this| this.render(context, elements, &mut text)) {
                    Ok(()) => self.within_limits(text.into(), &cause.place),
                    Err(error) => opaque(error),
                };
            self.text_or_hole(&value).unwrap_or_default()
        });
        let place = cause.place.clone();
        out.push(&self.choice(cause, alternatives), &place);
    }
}
