//! The one type that several can take, as the branches of a conditional must:
//! <https://pkg.go.dev/github.com/zclconf/go-cty/cty/convert#UnifyUnsafe>.

use std::cmp::Ordering;
use std::collections::HashSet;
use std::mem::discriminant;
use std::sync::Arc;

use super::types::{Attributes, Type};

/// None of the types may have an unknown part.
pub fn unify(types: &[Type]) -> Option<Type> {
    // A long list has few distinct types, and what follows compares every pair.
    let mut seen = HashSet::new();
    let types: Vec<Type> = types.iter().filter(|ty| seen.insert(*ty)).cloned().collect();
    if let [only] = &types[..] {
        return Some(only.clone());
    }
    let concrete: Vec<&Type> = types.iter().filter(|ty| **ty != Type::Dynamic).collect();
    let first = *concrete.first()?;
    if !first.is_primitive() && concrete.iter().all(|ty| discriminant(*ty) == discriminant(first)) {
        let has_dynamic = concrete.len() < types.len();
        return if has_dynamic { Some(Type::Dynamic) } else { of_one_kind(&types) };
    }
    let all = |is_it: fn(&Type) -> bool| concrete.iter().all(|ty| is_it(ty));
    let any = |is_it: fn(&Type) -> bool| concrete.iter().any(|ty| is_it(ty));
    let collection = if all(Type::is_primitive) {
        None
    } else if all(|ty| matches!(ty, Type::Map(_) | Type::Object(_))) {
        with_collections(&types, Type::map)
    } else if all(|ty| matches!(ty, Type::List(_) | Type::Tuple(_))) {
        with_collections(&types, Type::list)
    } else if any(|ty| matches!(ty, Type::Object(_))) && any(|ty| matches!(ty, Type::Tuple(_))) {
        return None;
    } else {
        None
    };
    collection
        .or_else(|| by_preference(&types).into_iter().find(|wanted| all_convert(&types, wanted)))
}

fn all_convert(types: &[Type], wanted: &Type) -> bool {
    types.iter().all(|ty| ty.converts_to(wanted))
}

fn of_one_kind(types: &[Type]) -> Option<Type> {
    let first = types.first()?;
    let collection = match first {
        Type::List(_) | Type::Tuple(_) => Type::list,
        Type::Set(_) => Type::set,
        _ => Type::map,
    };
    if types.iter().all(|ty| have_same_shape(first, ty)) {
        let rows: Vec<Vec<Type>> = types.iter().map(Type::parts).collect();
        let column =
            |index: usize| unify(&Vec::from_iter(rows.iter().map(|row| row[index].clone())));
        let parts = (0..rows[0].len()).map(column).collect::<Option<Vec<Type>>>()?;
        let structure = match first {
            Type::Object(attributes) => {
                Type::Object(Arc::new(Attributes::from_iter(attributes.keys().cloned().zip(parts))))
            }
            _ => Type::Tuple(parts.into()),
        };
        if all_convert(types, &structure) {
            return Some(structure);
        }
    }
    as_collection(types, collection)
}

/// Tuples of one length, or objects with the same attributes.
fn have_same_shape(a: &Type, b: &Type) -> bool {
    match (a, b) {
        (Type::Tuple(a), Type::Tuple(b)) => a.len() == b.len(),
        (Type::Object(a), Type::Object(b)) => a.keys().eq(b.keys()),
        _ => false,
    }
}

fn as_collection(types: &[Type], collection: fn(Type) -> Type) -> Option<Type> {
    let parts: Vec<Type> = types.iter().flat_map(Type::parts).collect();
    let wanted = collection(unify(&parts)?);
    all_convert(types, &wanted).then_some(wanted)
}

/// Tuples among lists, or objects among maps, first become one collection.
fn with_collections(types: &[Type], collection: fn(Type) -> Type) -> Option<Type> {
    let is_structure = |ty: &&Type| matches!(ty, Type::Tuple(_) | Type::Object(_));
    let structures: Vec<Type> = types.iter().filter(is_structure).cloned().collect();
    let joined = as_collection(&structures, collection)?;
    let replace = |ty| if is_structure(&ty) { joined.clone() } else { ty.clone() };
    unify(&Vec::from_iter(types.iter().map(replace))).filter(|ty| *ty != Type::Dynamic)
}

/// Returns each type after all those that are more general, and otherwise in the given order.
fn by_preference(types: &[Type]) -> Vec<Type> {
    let mut waiting: Vec<&Type> = types.iter().collect();
    let mut sorted = Vec::new();
    loop {
        let is_next = |ty: &&Type| !waiting.iter().any(|other| generality(other, ty).is_gt());
        let (next, later): (Vec<&Type>, _) = waiting.iter().copied().partition(is_next);
        if next.is_empty() {
            return sorted;
        }
        sorted.extend(next.into_iter().cloned());
        waiting = later;
    }
}

/// Returns `Equal` also where neither is the more general.
fn generality(a: &Type, b: &Type) -> Ordering {
    use Type::*;
    let beats = |a: &Type, b: &Type| match (a, b) {
        (Dynamic, _) => false,
        (_, Dynamic) | (String, Number | Bool) => true,
        (List(_), Tuple(_) | Set(_)) | (Tuple(_), Set(_)) | (Map(_), Object(_)) => true,
        _ => false,
    };
    match (a, b) {
        (List(a), List(b)) | (Set(a), Set(b)) | (Map(a), Map(b)) => generality(a, b),
        _ if have_same_shape(a, b) => {
            let orders: Vec<Ordering> =
                a.parts().iter().zip(&b.parts()).map(|(a, b)| generality(a, b)).collect();
            orders.contains(&Ordering::Greater).cmp(&orders.contains(&Ordering::Less))
        }
        _ => beats(a, b).cmp(&beats(b, a)),
    }
}
