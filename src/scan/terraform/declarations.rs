//! What one Terraform file says about providers and modules.

use std::sync::{Arc, RwLock};

use foldhash::HashMap;

use crate::hcl::syntax::{Block, Body, Expr, Flaw, Item, Kind};
use crate::hcl::values::Value;
use crate::hcl::values::text::has_hole;
use crate::provider::{Address, Constraint, Engine, normalise_name};
use crate::scan::ConstraintKey;
use crate::scan::downloads::BlockKind;
use crate::scan::eval::{CONSTANTS, Context, Evaluator};
use crate::scan::file::File;
use crate::support::parallel;

/// The declarations of a file are its statements that bear on providers and modules.
#[derive(Default)]
pub struct Declarations {
    /// This is the line of each `required_providers` block.
    pub requirement_blocks: Vec<u32>,
    pub requirements: Vec<RequiredProvider>,
    pub required_versions: Vec<RequiredVersion>,
    pub providers: Vec<ProviderBlock>,
    pub resources: Vec<Resource>,
    /// These are the resources that download something, each with its key.
    pub downloading_blocks: Vec<(String, BlockKind, Arc<Body>)>,
    pub imports: Vec<Import>,
    pub calls: Vec<Call>,
    pub holes: Vec<StatementHole>,
    pub flaws: Vec<Flaw>,
}

/// A statement hole is an unknown in generated text that stands for whole statements.
pub struct StatementHole {
    pub name: String,
    pub site: HoleSite,
    pub line: u32,
}

/// The site of a hole says which statements would bear on providers there.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum HoleSite {
    TopLevel,
    /// Those of these names.
    Block(&'static [&'static str]),
    /// Any hole here can change what the file needs.
    Decisive,
}

#[derive(Clone)]
pub struct RequiredProvider {
    pub local_name: String,
    /// It is `None` where the source could not be read.
    pub address: Option<Address>,
    /// It tells whether the other engine reads another address here.
    pub has_default_host: bool,
    pub constraint: Constraint,
    /// These two are set where Terraform must work the value out in each call of the module.
    pub computed_source: Option<Expr>,
    pub computed_version: Option<Expr>,
    pub line: u32,
}

pub struct RequiredVersion {
    pub key: ConstraintKey,
    /// It is `None` where it cannot be known.
    pub text: Option<String>,
    pub line: u32,
}

pub struct ProviderBlock {
    pub local_name: String,
    pub alias: Option<String>,
    pub constraint: Option<Constraint>,
    pub line: u32,
}

/// A resource is any block that needs a provider by its type or by its `provider` argument.
pub struct Resource {
    /// This is `resource.TYPE.NAME`, `data.TYPE.NAME` and so on.
    pub key: String,
    pub local_name: String,
    /// It tells whether a `provider` argument gave the name, and not the type's prefix.
    pub is_explicit: bool,
    pub line: u32,
}

pub struct Import {
    pub resource: Resource,
    pub is_in_child_module: bool,
}

pub struct Call {
    pub name: String,
    pub body: Arc<Body>,
    pub line: u32,
}

/// The cache holds the declarations of each parsed text, which thousands of units may share.
pub struct DeclarationCache {
    engine: Engine,
    /// They are kept by the address of the statements, which are kept too so that no others can get
    /// that address.
    known: RwLock<HashMap<usize, Cached>>,
}

struct Cached {
    _body: Arc<Body>,
    declarations: Arc<Declarations>,
}

impl DeclarationCache {
    pub fn new(engine: Engine) -> Self {
        Self { engine, known: RwLock::default() }
    }

    pub fn of(&self, file: &File, evaluator: &mut Evaluator) -> Arc<Declarations> {
        let key = Arc::as_ptr(file.body()).addr();
        if let Some(cached) = parallel::read(&self.known).get(&key) {
            return cached.declarations.clone();
        }
        let (declarations, is_general) = evaluator.for_all_units(|evaluator| {
            let found = Declarations::default();
            let mut collector = Collector { file, engine: self.engine, evaluator, found };
            collector.read();
            Arc::new(collector.found)
        });
        if is_general {
            let cached = Cached { _body: file.body().clone(), declarations: declarations.clone() };
            parallel::write(&self.known).insert(key, cached);
        }
        declarations
    }
}

struct Collector<'r, 'e> {
    file: &'r File,
    engine: Engine,
    evaluator: &'r mut Evaluator<'e>,
    found: Declarations,
}

impl<'r> Collector<'r, '_> {
    fn read(&mut self) {
        let root = self.file.body();
        self.note_holes(root, HoleSite::TopLevel);
        for language in root.blocks("language", 0).unwrap_or_default() {
            for block in language.body.blocks("compatible_with", 0).unwrap_or_default() {
                self.required_version(
                    ConstraintKey::CompatibleWith,
                    block.body.attribute("opentofu"),
                );
            }
        }
        for terraform in self.blocks(root, "terraform", 0) {
            let key = ConstraintKey::RequiredVersion;
            self.required_version(key, terraform.body.attribute(key.name()));
            for block in self.blocks(terraform.body, "required_providers", 0) {
                self.found.requirement_blocks.push(block.line);
                for (item, expr) in block.body.attributes() {
                    if !has_hole(&item.name) {
                        self.entry(item, expr);
                    }
                }
            }
        }
        for block in self.blocks(root, "provider", 1) {
            let constraint =
                block.body.attribute("version").and_then(|expr| self.constraint(expr, true));
            let alias = block.body.attribute("alias").and_then(Expr::literal).map(str::to_owned);
            if let Some(local_name) = self.local_name(block.labels[0], block.line) {
                self.found.providers.push(ProviderBlock {
                    local_name,
                    alias,
                    constraint,
                    line: block.line,
                });
            }
        }
        let checks = self.blocks(root, "check", 1).into_iter().map(|check| (check.body, "data"));
        for (body, kind) in ["resource", "data", "ephemeral", "action"]
            .map(|kind| (root, kind))
            .into_iter()
            .chain(checks)
        {
            for block in self.blocks(body, kind, 2) {
                let resource = self.resource(kind, block.labels[0], block.labels[1], &block);
                if let Some(resource) = &resource
                    && let Some(downloads) = BlockKind::of(kind, block.labels[0])
                {
                    let entry = (resource.key.clone(), downloads, block.body.clone());
                    self.found.downloading_blocks.push(entry);
                }
                self.found.resources.extend(resource);
            }
        }
        for block in self.blocks(root, "import", 0) {
            self.import(&block);
        }
        // A test file's `run` block holds a module block without a label.
        let runs = self.blocks(root, "run", 1).into_iter().map(|run| (run.body, 0, run.labels[0]));
        for (body, labels, name) in [(root, 1, "")].into_iter().chain(runs) {
            for block in self.blocks(body, "module", labels) {
                let name = block.labels.first().copied().unwrap_or(name).to_owned();
                self.found.calls.push(Call { name, body: block.body.clone(), line: block.line });
            }
        }
    }

    fn required_version(&mut self, key: ConstraintKey, expr: Option<&Expr>) {
        let Some(expr) = expr else { return };
        let value = self.evaluator.value(Context::new(CONSTANTS, self.file), expr);
        if !value.is_null() {
            let text =
                self.evaluator.known_text(&value, key.name(), &self.file.place(expr.line)).ok();
            self.found.required_versions.push(RequiredVersion { key, text, line: expr.line });
        }
    }

    fn flaw<T>(&mut self, line: u32, reason: impl ToString) -> Option<T> {
        self.found.flaws.push(Flaw { line, reason: reason.to_string() });
        None
    }

    fn blocks(&mut self, body: &'r Body, kind: &str, labels: usize) -> Vec<Block<'r>> {
        let blocks = body
            .blocks(kind, labels)
            .map_or_else(|flaw| self.flaw(flaw.line, flaw.reason), Some)
            .unwrap_or_default();
        for block in &blocks {
            let site = match kind {
                "terraform" => HoleSite::Block(&["required_providers"]),
                "provider" if block.body.attribute("version").is_none() => {
                    HoleSite::Block(&["version"])
                }
                "provider" => HoleSite::Block(&["version", "alias"]),
                "resource" | "data" | "ephemeral" | "action" => HoleSite::Block(&["provider"]),
                "module" => HoleSite::Block(&["source", "version"]),
                _ => HoleSite::Decisive,
            };
            self.note_holes(block.body, site);
        }
        blocks
    }

    fn note_holes(&mut self, body: &Body, site: HoleSite) {
        for item in body.items.iter().filter(|item| has_hole(&item.name)) {
            self.found.holes.push(StatementHole { name: item.name.clone(), site, line: item.line });
        }
    }

    fn local_name(&mut self, name: &str, line: u32) -> Option<String> {
        if has_hole(name) {
            self.flaw(line, name)
        } else {
            normalise_name(name).map_or_else(|problem| self.flaw(line, problem), Some)
        }
    }

    fn constant(&mut self, expr: &Expr) -> Option<Value> {
        match self.evaluator.value(Context::new(CONSTANTS, self.file), expr) {
            Value::Unknown(unknown) => {
                self.flaw(expr.line, format!("a constant is needed, and {}", unknown.cause.reason))
            }
            Value::Text(text) if has_hole(&text.string) => self.flaw(expr.line, &text.string),
            value => Some(value),
        }
    }

    fn is_computed(&mut self, expr: &Expr) -> bool {
        if self.engine != Engine::Terraform || expr.literal().is_some() {
            return false;
        }
        let value = self.evaluator.value(Context::new(CONSTANTS, self.file), expr);
        self.evaluator.why_unknown(&value).is_some()
    }

    fn string(&mut self, expr: &Expr, allows_number: bool) -> Option<String> {
        match self.constant(expr)? {
            Value::Text(text) => Some(text.string.clone()),
            Value::Number(number) if allows_number => Some(number.to_string()),
            _ => self.flaw(expr.line, "a string is needed here"),
        }
    }

    fn constraint(&mut self, expr: &Expr, allows_number: bool) -> Option<Constraint> {
        self.string(expr, allows_number)?
            .parse()
            .map_or_else(|problem| self.flaw(expr.line, problem), Some)
    }

    fn entry(&mut self, item: &Item, expr: &Expr) {
        let Some(local_name) = self.local_name(&item.name, item.line) else { return };
        let mut address = Address::implied(&local_name, self.engine)
            .map_err(|problem| Flaw { line: item.line, reason: problem.message });
        let mut constraint = None;
        let fields: Vec<(Option<String>, &Expr)> = match &expr.kind {
            Kind::Object(fields) => {
                fields.iter().map(|(key, value)| (self.string(key, false), value)).collect()
            }
            Kind::JsonObject(body) => {
                body.attributes().map(|(field, value)| (Some(field.name.clone()), value)).collect()
            }
            _ => {
                constraint = self.constraint(expr, true);
                Vec::new()
            }
        };
        if matches!(expr.kind, Kind::Object(_) | Kind::JsonObject(_)) && local_name != item.name {
            self.flaw::<()>(
                item.line,
                format!("the local name {:?} must be written {local_name:?}", item.name),
            );
        }
        let mut has_source = true;
        let (mut computed_source, mut computed_version) = (None, None);
        let mut for_other_engine = Address::implied(&local_name, self.engine.other()).ok();
        for (key, value) in fields {
            match key.as_deref() {
                Some("source") if self.is_computed(value) => computed_source = Some(value.clone()),
                Some("version") if self.is_computed(value) => {
                    computed_version = Some(value.clone())
                }
                Some("source") => match self.string(value, false) {
                    Some(source) => {
                        for_other_engine = Address::parse(&source, self.engine.other()).ok();
                        address = Address::parse(&source, self.engine)
                            .map_err(|problem| Flaw { line: value.line, reason: problem.message })
                    }
                    None => has_source = false,
                },
                Some("version") => constraint = self.constraint(value, false),
                Some("configuration_aliases") | None => {}
                Some(other) => {
                    self.flaw::<()>(
                        value.line,
                        format!("{other:?} is not source, version or configuration_aliases"),
                    );
                }
            }
        }
        let address = match address {
            Err(flaw) => self.flaw(flaw.line, flaw.reason),
            Ok(_) if !has_source => None,
            Ok(address) if address.is_built_in() && constraint.is_some() => {
                self.flaw(item.line, "the built-in provider cannot have a version")
            }
            Ok(address) => Some(address),
        };
        self.found.requirements.push(RequiredProvider {
            local_name,
            has_default_host: address != for_other_engine,
            address,
            constraint: constraint.unwrap_or_default(),
            computed_source,
            computed_version,
            line: item.line,
        });
    }

    fn resource(
        &mut self,
        kind: &str,
        type_name: &str,
        name: &str,
        block: &Block,
    ) -> Option<Resource> {
        let explicit = block.body.attribute("provider");
        let local_name = match explicit.map(Expr::reference) {
            Some(Some(names)) => *names.first()?,
            Some(None) => {
                return self.flaw(block.line, "provider must be a reference such as aws.east");
            }
            None => type_name.split('_').next()?,
        };
        let local_name = self.local_name(local_name, block.line)?;
        Some(Resource {
            key: format!("{kind}.{type_name}.{name}"),
            local_name,
            is_explicit: explicit.is_some(),
            line: block.line,
        })
    }

    fn import(&mut self, block: &Block) {
        let target = block.body.attribute("to").and_then(Expr::reference).unwrap_or_default();
        let mut rest = target.as_slice();
        while let ["module", _, inner @ ..] = rest {
            rest = inner;
        }
        let resource = match rest {
            [type_name, name, ..] => self.resource("resource", type_name, name, block),
            // A quoted address is read only up to its first index.
            _ if target.first() == Some(&"module") => None,
            _ => self.flaw(
                block.line,
                format!("the import's target {:?} is not a resource", target.join(".")),
            ),
        };
        if let Some(resource) = resource {
            self.found
                .imports
                .push(Import { resource, is_in_child_module: rest.len() < target.len() });
        }
    }
}
