//! What the evaluator makes of a case.

use super::programs::{Program, Repository, in_try};
use super::{Case, Verdict};
use crate::hcl::functions::to_json;
use crate::hcl::values::{Section, Type, Value};
use crate::scan::disk::Disk;
use crate::scan::eval::{Assignments, Caller, Evaluator, ModuleScope, World};
use crate::support::environment::Environment;

/// Returns the verdicts inside `try` and outside it, where the evaluator leaves out what cannot
/// change a value.
pub fn verdicts(program: Program, case: &Case) -> [Verdict; 2] {
    let both = |expression: &str| format!("{}\nbare = [{expression}\n]", in_try(expression));
    let repository = Repository::new(program, &[case], both);
    let disk = Disk::new(&repository.unit);
    let Ok(file) = disk.file(&repository.config) else {
        return [Verdict::Refused, Verdict::Refused];
    };
    let place = file.place(1);
    let environment = Environment::default().with(&repository.environment);
    let world = World::default();
    let mut evaluator = Evaluator::new(&disk, &environment, &world, &repository.unit);
    let scope = match program {
        Program::Terragrunt => evaluator.read_config(&repository.config, &place).unwrap(),
        Program::Terraform | Program::Tofu => evaluator.open_module(ModuleScope {
            root: None,
            sees_only_const: false,
            files: vec![file],
            caller: Caller::Root(vec![Assignments::Environment]),
            working_folder: Some(repository.unit.clone()),
            path: Some(".".to_owned()),
        }),
    };
    ["c0", "bare"].map(|name| {
        let value = evaluator.member(&Value::Lazy(scope, Section::Locals), name).unwrap();
        let (value, unknown_part) = evaluator.settle(&value, &place);
        let ty = value.type_of();
        if unknown_part.is_some() || ty.contains(&Type::Unknown) {
            return Verdict::Unknown;
        }
        match to_json(&value).unwrap() {
            json if json == "[]" => Verdict::Fails,
            json => Verdict::Value {
                json,
                ty: (program != Program::Terragrunt).then(|| as_printed(&ty)),
            },
        }
    })
}

/// Writes the type as the console's `type` prints it, without white space and commas.
fn as_printed(ty: &Type) -> String {
    match ty {
        Type::String => "string".to_owned(),
        Type::Number => "number".to_owned(),
        Type::Bool => "bool".to_owned(),
        Type::List(element) => format!("list({})", as_printed(element)),
        Type::Set(element) => format!("set({})", as_printed(element)),
        Type::Map(element) => format!("map({})", as_printed(element)),
        Type::Tuple(parts) => {
            format!("tuple([{}])", String::from_iter(parts.iter().map(as_printed)))
        }
        Type::Object(attributes) => {
            let attribute = |(name, ty): (&String, _)| {
                format!(
                    "{}:{}",
                    String::from_iter(name.replace(',', "").split_whitespace()),
                    as_printed(ty)
                )
            };
            format!("object({{{}}})", String::from_iter(attributes.iter().map(attribute)))
        }
        Type::Dynamic => "dynamic".to_owned(),
        Type::Optional(_) | Type::Unknown => format!("{ty:?}"),
    }
}
