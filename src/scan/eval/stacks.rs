//! What a stack file declares, and what it hands to the folders that it generates.
//!
//! <https://github.com/gruntwork-io/terragrunt/blob/v1.1.3/pkg/config/stack.go>

use std::collections::HashSet;
use std::path::Path;

use super::includes::{ConfigLayer, Merge};
use super::{Evaluator, opaque};
use crate::hcl::Cause;
use crate::hcl::syntax::Block;
use crate::hcl::values::{ScopeId, Value};
use crate::scan::schema;
use crate::scan::terragrunt::{Component, ComponentKind};
use crate::support::files;

pub const VALUES_FILE: &str = "terragrunt.values.hcl";

impl Evaluator<'_> {
    /// Returns the stack's own, and those of its includes. One of its autoinclude replaces its
    /// namesake.
    pub fn components(&mut self, stack_file: &Path) -> Result<Vec<Component>, Cause> {
        let start = self.disk.file(stack_file)?.place(1);
        let scope = self.read_config(stack_file, &start)?;
        let own = self.own_layer(scope);
        schema::STACK.check(&own.file, &own.body)?;
        let mut components = self.components_in(&own)?;
        for block in own.blocks("include", 1)? {
            let included = self.included_stack(&own, &block)?;
            schema::PART_OF_STACK.check(&included.file, &included.body)?;
            components.extend(self.components_in(&included)?);
        }
        let mut names = HashSet::new();
        if let Some(twin) = components.iter().find(|one| !names.insert((one.kind, &one.label))) {
            let reason = format!("the stack has another {} {:?}", twin.kind.block(), twin.label);
            return Err(Cause::new(twin.place.clone(), reason));
        }
        if let Some(autoinclude) = self.stack_autoinclude(&own)? {
            schema::PART_OF_STACK.check(&autoinclude.file, &autoinclude.body)?;
            let winners = self.components_in(&autoinclude)?;
            let names: HashSet<_> = winners.iter().map(|one| (one.kind, &one.label)).collect();
            components.retain(|one| !names.contains(&(one.kind, &one.label)));
            components.extend(winners);
        }
        Ok(components)
    }

    fn components_in(&self, layer: &ConfigLayer) -> Result<Vec<Component>, Cause> {
        let stack_file = &self.own_layer(layer.scope).file.path;
        let mut components = Vec::new();
        for kind in ComponentKind::ALL {
            for block in layer.blocks(kind.block(), 1)? {
                components.push(Component {
                    kind,
                    label: block.labels[0].to_owned(),
                    place: layer.file.place(block.line),
                    stack_file: stack_file.clone(),
                    file: layer.file.clone(),
                    body: block.body.clone(),
                    instance: layer.instance.clone().unwrap_or_default(),
                });
            }
        }
        Ok(components)
    }

    fn included_stack(
        &mut self,
        stack: &ConfigLayer,
        include: &Block,
    ) -> Result<ConfigLayer, Cause> {
        let place = stack.file.place(include.line);
        schema::STACK_INCLUDE.check(&stack.file, include.body)?;
        let Some(expr) = include.body.attribute("path") else {
            return Err(Cause::new(place, "the include has no path"));
        };
        let written = self.value(stack.context(), expr);
        let written = self.known_text(&written, "the include's path", &place)?;
        let path = files::resolve(files::parent(&stack.file.path), written);
        self.require_included(&path, &place)?;
        self.included.push(path.clone());
        self.in_scope_of(stack, &path)
    }

    fn stack_autoinclude(&mut self, stack: &ConfigLayer) -> Result<Option<ConfigLayer>, Cause> {
        let folder = files::parent(&stack.file.path);
        if let Some(block) = self.autoinclude_block(folder, ComponentKind::Stack)? {
            return Ok(Some(block));
        }
        let path = folder.join(ComponentKind::Stack.autoinclude_name());
        if !self.disk.is_listed(&path) {
            return Ok(None);
        }
        self.in_scope_of(stack, &path).map(Some)
    }

    /// A file that a stack pulls in has no scope of its own.
    fn in_scope_of(&self, stack: &ConfigLayer, path: &Path) -> Result<ConfigLayer, Cause> {
        let file = self.disk.file(path)?;
        Ok(ConfigLayer { body: file.body().clone(), file, ..stack.clone() })
    }

    /// Returns the component's body, to be evaluated in its stack.
    pub fn component_layer(&mut self, component: &Component) -> Result<ConfigLayer, Cause> {
        Ok(ConfigLayer {
            scope: self.read_config(&component.stack_file, &component.place)?,
            file: component.file.clone(),
            body: component.body.clone(),
            merge: Merge::Shallow,
            is_autoincluded: false,
            instance: Some(component.instance.clone()),
        })
    }

    /// Returns the `autoinclude` block of the component that generates `folder`. Terragrunt
    /// evaluates it in the stack, and writes the result to the folder.
    pub(super) fn autoinclude_block(
        &mut self,
        folder: &Path,
        kind: ComponentKind,
    ) -> Result<Option<ConfigLayer>, Cause> {
        let generator = self.disk.generator(folder);
        let Some(generator) = generator.filter(|generator| generator.component.kind == kind) else {
            return Ok(None);
        };
        if generator.component.body.named("autoinclude").is_empty() {
            return Ok(None);
        }
        let component = self.component_layer(&generator.component)?;
        let blocks = component.blocks("autoinclude", 0)?;
        Ok(blocks
            .first()
            .map(|block| ConfigLayer { body: block.body.clone(), ..component.clone() }))
    }

    /// Takes the values from the component that generates the file's own folder, or else from the
    /// `terragrunt.values.hcl` there. An included file does not see its unit's.
    pub(super) fn stack_values(&mut self, scope: ScopeId) -> Option<Value> {
        let folder = files::parent(&self.config(scope)?.file.path).to_owned();
        if let Some(values) = self.values_from_stack(&folder) {
            return Some(values);
        }
        let path = folder.join(VALUES_FILE);
        self.disk.exists(&path).then(|| self.attributes_of(&path).map_or_else(opaque, Value::from))
    }

    fn values_from_stack(&mut self, folder: &Path) -> Option<Value> {
        let generator = self.disk.generator(folder)?;
        let component = self.component_layer(&generator.component).ok()?;
        let values = self.value(component.context(), component.body.attribute("values")?);
        (!values.is_null()).then(|| self.exported(component.scope, values))
    }
}
