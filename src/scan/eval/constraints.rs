//! A variable's `type`: <https://developer.hashicorp.com/terraform/language/expressions/type-constraints>.

use std::collections::BTreeMap;

use super::{CONSTANTS, Context, Evaluator};
use crate::hcl::Cause;
use crate::hcl::syntax::{self, Expr, Kind};
use crate::hcl::values::{Attributes, Members, Type, Value, convert};
use crate::scan::file::File;

/// A type constraint is a type, with the defaults of its `optional()` attributes.
///
/// <https://developer.hashicorp.com/terraform/language/expressions/type-constraints>
pub(super) struct TypeConstraint {
    pub ty: Type,
    inside: Inside,
}

enum Inside {
    Nothing,
    Collection(Box<TypeConstraint>),
    Tuple(Vec<TypeConstraint>),
    Object(BTreeMap<String, Attribute>),
}

struct Attribute {
    constraint: TypeConstraint,
    default: Option<Value>,
}

impl Evaluator<'_> {
    pub(super) fn type_constraint(
        &mut self,
        file: &File,
        expr: &Expr,
    ) -> Result<TypeConstraint, Cause> {
        let invalid = || Cause::new(file.place(expr.line), "this is not a type");
        let plain = |ty| Ok(TypeConstraint { ty, inside: Inside::Nothing });
        let (name, arg) = match &expr.kind {
            Kind::JsonString(text, _) => {
                return self.type_constraint(
                    file,
                    &syntax::parse_expression(text, expr.line).map_err(|_| invalid())?,
                );
            }
            Kind::Variable(name) => (name.as_str(), None),
            Kind::Call { name, args, .. } if args.len() == 1 => (name.as_str(), args.first()),
            _ => return Err(invalid()),
        };
        let mut collection = |kind: fn(Type) -> Type, element| {
            let element = self.type_constraint(file, element)?;
            Ok(TypeConstraint {
                ty: kind(element.ty.clone()),
                inside: Inside::Collection(element.into()),
            })
        };
        match (name, arg) {
            ("string", None) => plain(Type::String),
            ("number", None) => plain(Type::Number),
            ("bool", None) => plain(Type::Bool),
            ("any", None) => plain(Type::Dynamic),
            ("list", None) => plain(Type::list(Type::Dynamic)),
            ("map", None) => plain(Type::map(Type::Dynamic)),
            ("list", Some(element)) => collection(Type::list, element),
            ("set", Some(element)) => collection(Type::set, element),
            ("map", Some(element)) => collection(Type::map, element),
            ("tuple", Some(Expr { kind: Kind::List(items), .. })) => {
                let items = items.iter().map(|item| self.type_constraint(file, item));
                let items = items.collect::<Result<Vec<_>, _>>()?;
                let ty = Type::Tuple(items.iter().map(|item| item.ty.clone()).collect());
                Ok(TypeConstraint { ty, inside: Inside::Tuple(items) })
            }
            ("object", Some(Expr { kind: Kind::Object(items), .. })) => {
                self.object_constraint(file, items)
            }
            _ => Err(invalid()),
        }
    }

    fn object_constraint(
        &mut self,
        file: &File,
        items: &[(Expr, Expr)],
    ) -> Result<TypeConstraint, Cause> {
        let mut types = Attributes::new();
        let mut attributes = BTreeMap::new();
        for (key, expr) in items {
            let invalid =
                || Cause::new(file.place(expr.line), "this is not an attribute of an object type");
            let name = key.literal().ok_or_else(invalid)?.to_owned();
            let optional = match &expr.kind {
                Kind::Call { name, args, .. } if name == "optional" => {
                    Some(args.split_first().ok_or_else(invalid)?)
                }
                _ => None,
            };
            let constraint = self.type_constraint(file, optional.map_or(expr, |(ty, _)| ty))?;
            let default = match optional {
                Some((_, [default])) => {
                    let default = self.value(Context::new(CONSTANTS, file), default);
                    Some(convert(&default, &constraint.ty).map_err(|_| invalid())?)
                }
                _ => None,
            };
            let ty = constraint.ty.clone();
            types.insert(
                name.clone(),
                if optional.is_some() { Type::Optional(ty.into()) } else { ty },
            );
            attributes.insert(name, Attribute { constraint, default });
        }
        Ok(TypeConstraint { ty: Type::Object(types.into()), inside: Inside::Object(attributes) })
    }
}

impl TypeConstraint {
    /// Fills in what is missing or null. The value is still to be converted.
    pub fn with_defaults(&self, value: &Value) -> Value {
        if !self.has_defaults() {
            return value.clone();
        }
        match (&self.inside, value.as_items(), value.as_members()) {
            (Inside::Collection(element), Ok(items), _) => {
                Value::tuple(items.iter().map(|item| element.with_defaults(item)))
            }
            (Inside::Collection(element), _, Ok(members)) => {
                Value::from(members.clone()).map_parts(|item| element.with_defaults(item))
            }
            (Inside::Tuple(constraints), Ok(items), _) if constraints.len() == items.len() => {
                Value::tuple(
                    constraints
                        .iter()
                        .zip(items)
                        .map(|(constraint, item)| constraint.with_defaults(item)),
                )
            }
            (Inside::Object(attributes), _, Ok(members)) => {
                let mut members = Members::clone(members);
                for (name, Attribute { constraint, default }) in attributes {
                    let given = members.get(name).filter(|member| !member.is_null());
                    if let Some(member) = given.or(default.as_ref()) {
                        members.insert(name.clone(), constraint.with_defaults(member));
                    }
                }
                members.into()
            }
            _ => value.clone(),
        }
    }

    fn has_defaults(&self) -> bool {
        match &self.inside {
            Inside::Nothing => false,
            Inside::Collection(element) => element.has_defaults(),
            Inside::Tuple(constraints) => constraints.iter().any(Self::has_defaults),
            Inside::Object(attributes) => attributes.values().any(|attribute| {
                attribute.default.is_some() || attribute.constraint.has_defaults()
            }),
        }
    }
}
