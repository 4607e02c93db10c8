//! Evaluates all of a configuration, and not just what bears on providers.

use std::path::Path;

use super::includes::{ConfigLayer, is_stack};
use super::{Context, Evaluator};
use crate::hcl::Lack;
use crate::hcl::syntax::Body;
use crate::hcl::values::ScopeId;

impl Evaluator<'_> {
    /// Errors are skipped. The result is in `files_read` and `included`.
    pub fn evaluate_everything(&mut self, config: &Path) {
        if self.read_config(config, &self.disk.start(config)).is_err() {
            return;
        }
        // Each configuration may open further ones.
        let mut next = 0;
        while next < self.scopes.len() {
            let scope = ScopeId(next);
            next += 1;
            if self.config(scope).is_none() {
                continue;
            }
            for layer in self.bodies_of(scope) {
                self.evaluate_body(layer.context(), &layer.body);
            }
        }
    }

    /// Errors are skipped. The result is in `included`.
    pub fn open_includes(&mut self, config: &Path) {
        if let Ok(scope) = self.read_config(config, &self.disk.start(config)) {
            let _ = self.layers(scope);
        }
    }

    /// Tells whether Terragrunt would fail on it for want of a stack's values or of a file to
    /// include. Any other file that is missing may be one that only the job has, such as its
    /// secrets.
    pub fn lacks_context(&mut self, config: &Path) -> bool {
        let Ok(scope) = self.read_config(config, &self.disk.start(config)) else { return false };
        let layers = match self.layers(scope) {
            Ok(layers) => layers,
            Err(cause) => return cause.lack.is_some(),
        };
        layers.iter().any(|layer| {
            self.evaluate_body(layer.context(), &layer.body);
            let error = self.scopes[layer.scope.0].error.as_ref();
            error.is_some_and(|error| error.lack == Some(Lack::StackValues))
        })
    }

    /// Returns those that are evaluated in this scope, or in that of a stack above it.
    fn bodies_of(&mut self, scope: ScopeId) -> Vec<ConfigLayer> {
        let own = self.own_layer(scope);
        if !is_stack(&own.file) {
            // This opens the scopes of its includes, which have their own turn.
            let _ = self.layers(scope);
            return vec![own];
        }
        let components = self.components(&own.file.path).unwrap_or_default();
        let layers = components.iter().filter_map(|component| self.component_layer(component).ok());
        layers.chain([own]).collect()
    }

    fn evaluate_body(&mut self, context: Context, body: &Body) {
        for (_, expr) in body.attributes() {
            self.value(context, expr);
        }
        for inner in body.inner_bodies() {
            self.evaluate_body(context, inner);
        }
    }
}
