//! Strings, heredocs and template files. An unknown part leaves a hole, and the rest stays readable.

use std::rc::Rc;

use super::expression::Rounds;
use super::text::Text;
use super::{Context, Evaluator, Fork, Outcome, TOO_MUCH_WORK, Value, opaque};
use crate::limits;
use crate::scan::syntax::Element;
use crate::scan::{Cause, Place};

impl Evaluator<'_> {
    pub(super) fn template(
        &mut self,
        context: Context,
        elements: &[Element],
        line: u32,
    ) -> Outcome {
        // "${x}" is x itself, whatever its type.
        if let [Element::Value(only)] = elements {
            return self.evaluate(context, only);
        }
        let mut text = Text::default();
        self.render(context, elements, &mut text)?;
        Ok(self.within_limits(text, &context.file.place(line)))
    }

    pub(super) fn within_limits(&mut self, text: Text, place: &Place) -> Value {
        if self.spend(text.string.len() / 64)
            && text.string.len() as u64 <= limits::CONFIG_FILE_BYTES
        {
            return text.into();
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
                    let value = self.part(context, expr)?;
                    let text = match self.text_or_hole(&value) {
                        Ok(text) => text,
                        Err(reason) => {
                            let stand_in = self.tolerate(context.cause(expr.line, reason))?;
                            self.text_or_hole(&stand_in).unwrap_or_default()
                        }
                    };
                    out.push(&text, &context.file.place(expr.line));
                }
                Element::If(condition, then, otherwise) => {
                    let branch = if self.condition(context, condition)? { then } else { otherwise };
                    self.render(context, branch, out)?;
                }
                Element::For(over, body) => {
                    let rounds = match self.rounds(context, over)? {
                        Rounds::Known(rounds) => rounds,
                        Rounds::Unknown(round, cause) => {
                            let cause = cause.spoils(
                                "the loop's collection",
                                &context.file.place(over.collection.line),
                            );
                            Vec::from_iter(
                                self.decide(Fork::at(&over.collection), cause).then_some(round),
                            )
                        }
                    };
                    rounds.iter().try_for_each(|round| {
                        self.with(context, round, |this, context| this.render(context, body, out))
                    })?;
                }
            }
        }
        Ok(())
    }

    pub fn text_or_hole(&mut self, value: &Value) -> Result<Rc<Text>, String> {
        let Value::Unknown(unknown) = value else { return value.to_text() };
        self.holes.push(unknown.cause.clone());
        Ok(Rc::new(Text::hole(self.holes.len() - 1)))
    }
}
