//! Functions on tuples, lists and sets, and the conversions.

use unicode_segmentation::UnicodeSegmentation;

use super::Input::{Outline, Partial};
use super::{Args, Function, MANY};
use crate::hcl::values::{Answer, Failure, Type, Value, convert, set_of, text, unify};

/// This is the most pairs of elements that one call compares.
const MOST_COMPARISONS: usize = 1 << 24;

pub const FUNCTIONS: &[Function] = &[
    Function::new("length", 1..=1, length).taking(Outline),
    Function::new("concat", 1..=MANY, concat).taking(Outline),
    Function::new("element", 2..=2, element).taking(Outline),
    Function::new("slice", 3..=3, slice).taking(Outline),
    Function::new("one", 1..=1, one).taking(Outline),
    Function::new("reverse", 1..=1, |args| {
        Ok(like(args.get(0), args.get(0).as_items()?.iter().rev()))
    })
    .taking(Outline),
    Function::new("flatten", 1..=1, |args| Ok(Value::tuple(flatten(args.get(0))?))).taking(Partial),
    Function::new("coalesce", 1..=MANY, coalesce).taking(Partial),
    Function::new("coalescelist", 1..=MANY, coalesce_list).taking(Outline),
    Function::new("contains", 2..=2, |args| {
        let items = args.get(0).as_items()?;
        if args.get(1).is_null() {
            return Err(Failure::unsure("a search for null, on which the engines differ"));
        }
        Ok(position(items, args.get(1))?.is_some().into())
    }),
    Function::new("index", 2..=2, |args| match args.get(1) {
        Value::Null(_) => Err("the value must not be null".into()),
        sought => {
            Ok(position(args.get(0).as_sequence()?, sought)?.ok_or("no such element")?.into())
        }
    }),
    Function::new("sort", 1..=1, |args| {
        let mut texts = args.texts(0)?;
        texts.sort();
        Ok(Value::strings(texts))
    }),
    Function::new("distinct", 1..=1, distinct),
    Function::new("compact", 1..=1, |args| {
        let (_, items) = args.list_of(0, Type::String)?;
        let texts = items.iter().filter_map(|item| item.to_str().ok());
        Ok(Value::strings(texts.filter(|text| !text.is_empty())))
    }),
    Function::new("chunklist", 2..=2, chunk_list),
    Function::new("alltrue", 1..=1, |args| Ok((!truths(args)?.contains(&false)).into())),
    Function::new("anytrue", 1..=1, |args| Ok(truths(args)?.contains(&true).into())),
    Function::new("setunion", 1..=MANY, |args| {
        let (element, sets) = sets(args)?;
        set_of(element, sets.concat())
    }),
    Function::new("setintersection", 1..=MANY, |args| first_set_without(args, |has| !has)),
    Function::new("setsubtract", 2..=2, |args| first_set_without(args, |has| has)),
    Function::new("tostring", 1..=1, |args| to(args, Type::String)).taking(Partial),
    Function::new("tonumber", 1..=1, |args| to(args, Type::Number)),
    Function::new("tobool", 1..=1, |args| to(args, Type::Bool)),
    Function::new("tolist", 1..=1, |args| to(args, Type::list(Type::Dynamic))).taking(Partial),
    Function::new("tomap", 1..=1, |args| to(args, Type::map(Type::Dynamic))).taking(Partial),
    Function::new("toset", 1..=1, |args| to(args, Type::set(Type::Dynamic))),
    Function::new("sensitive", 1..=1, |args| Ok(args.get(0).clone())).taking(Outline),
    Function::new("nonsensitive", 1..=1, |args| Ok(args.get(0).clone())).taking(Outline),
];

fn to(args: Args, wanted: Type) -> Answer<Value> {
    if matches!(args.get(0), Value::Null(Type::Dynamic)) {
        return Err(Failure::unsure("the conversion of a bare null, on which the engines differ"));
    }
    convert(args.get(0), &wanted)
}

/// Returns a tuple where `model` is one, and else a list of its elements' type.
fn like<'a>(model: &Value, items: impl Iterator<Item = &'a Value>) -> Value {
    match model {
        Value::List(element, _) | Value::Set(element, _) => {
            Value::List(element.clone(), items.cloned().collect())
        }
        _ => Value::tuple(items.cloned()),
    }
}

fn length(args: Args) -> Answer<Value> {
    match args.get(0) {
        Value::Text(text) => Ok(text.known()?.graphemes(true).count().into()),
        Value::Object(members) | Value::Map(_, members) => Ok(members.len().into()),
        other => Ok(other.as_items()?.len().into()),
    }
}

fn concat(args: Args) -> Answer<Value> {
    let items = args.0.iter().map(Value::as_sequence).collect::<Answer<Vec<_>>>()?.concat();
    if !args.0.iter().all(|arg| matches!(arg, Value::List(..))) {
        return Ok(Value::tuple(items));
    }
    let types: Vec<Type> = args.0.iter().map(Value::type_of).collect();
    if types.iter().any(|ty| ty.contains(&Type::Unknown)) {
        return convert(&Value::List(Type::Unknown, items.into()), &Type::list(Type::Dynamic));
    }
    match unify(&types) {
        Some(common) => convert(&Value::tuple(items), &common),
        None => Ok(Value::tuple(items)),
    }
}

fn element(args: Args) -> Answer<Value> {
    let items = args.get(0).as_sequence()?;
    let index = args.number(1)?.to_i64()?.checked_rem_euclid(items.len() as i64);
    Ok(items[index.ok_or("the list is empty")? as usize].clone())
}

fn slice(args: Args) -> Answer<Value> {
    let range = args.get(1).to_index()?..args.get(2).to_index()?;
    let items = args.get(0).as_sequence()?.get(range).ok_or("the range is outside the list")?;
    Ok(like(args.get(0), items.iter()))
}

fn one(args: Args) -> Answer<Value> {
    match (args.get(0).as_items()?, args.get(0)) {
        ([], Value::List(element, _) | Value::Set(element, _)) => Ok(Value::Null(element.clone())),
        ([], _) => Ok(Value::NULL),
        ([only], _) => Ok(only.clone()),
        _ => Err("the list has more than one element".into()),
    }
}

fn flatten(list: &Value) -> Answer<Vec<Value>> {
    let mut flat = Vec::new();
    for item in list.as_items()? {
        match item {
            Value::Tuple(_) | Value::List(..) | Value::Set(..) | Value::Unknown(_) => {
                flat.extend(flatten(item)?);
            }
            _ => flat.push(item.clone()),
        }
    }
    Ok(flat)
}

fn coalesce(args: Args) -> Answer<Value> {
    let types: Vec<Type> = args.0.iter().map(Value::type_of).collect();
    let common = if types.iter().any(|ty| ty.contains(&Type::Unknown)) {
        Type::Unknown
    } else {
        unify(&types).ok_or("the arguments must all have one type")?
    };
    for arg in args.0 {
        match arg {
            Value::Null(_) => {}
            Value::Text(text) if text.string.is_empty() => {}
            Value::Text(text) if text::is_only_holes(&text.string) => {
                return Err(Failure::unsure("a string that may be empty"));
            }
            // Whatever the others are, a string stays one.
            Value::Text(_) => return Ok(arg.clone()),
            _ if common == Type::Unknown => return Err(Failure::unsure("values of unknown type")),
            // Where the conversion fails, the engines go on with a value that is not valid.
            _ => return convert(arg, &common).map_err(|_| Failure::unsure("this mix of types")),
        }
    }
    Err("every argument is null or empty".into())
}

fn coalesce_list(args: Args) -> Answer<Value> {
    if args.0.iter().any(Value::is_null) {
        return Err(Failure::unsure("a null in place of a list"));
    }
    for arg in args.0.iter().filter(|arg| !matches!(arg, Value::Unknown(_))) {
        arg.as_sequence()?;
    }
    for arg in args.0 {
        if !arg.as_sequence()?.is_empty() {
            return Ok(arg.clone());
        }
    }
    Err("every list is empty".into())
}

fn position(items: &[Value], sought: &Value) -> Answer<Option<usize>> {
    for (index, item) in items.iter().enumerate() {
        if item.equals(sought)? {
            return Ok(Some(index));
        }
    }
    Ok(None)
}

fn check_comparisons(first: &[Value], second: &[Value]) -> Answer<()> {
    if first.len().saturating_mul(second.len()) > MOST_COMPARISONS {
        return Err(Failure::unsure("lists past the limit of size"));
    }
    Ok(())
}

fn distinct(args: Args) -> Answer<Value> {
    let (element, items) = args.list_of(0, Type::Dynamic)?;
    let mut kept = Vec::new();
    for item in &items {
        check_comparisons(&items, &kept)?;
        if position(&kept, item)?.is_none() {
            kept.push(item.clone());
        }
    }
    Ok(Value::List(element, kept.into()))
}

fn chunk_list(args: Args) -> Answer<Value> {
    let (element, items) = args.list_of(0, Type::Dynamic)?;
    let size = match args.get(1).to_index()? {
        0 => usize::MAX,
        size => size,
    };
    let chunks = items.chunks(size).map(|chunk| Value::List(element.clone(), chunk.into()));
    Ok(Value::List(Type::list(element.clone()), chunks.collect()))
}

/// A null counts as false.
fn truths(args: Args) -> Answer<Vec<bool>> {
    let (_, items) = args.list_of(0, Type::Bool)?;
    Ok(items.iter().map(|item| matches!(item, Value::Bool(true))).collect())
}

/// Returns the arguments as sets of one type, and that type.
fn sets(args: Args) -> Answer<(Type, Vec<Vec<Value>>)> {
    let as_set = |arg| convert(arg, &Type::set(Type::Dynamic));
    let sets = args.0.iter().map(as_set).collect::<Answer<Vec<Value>>>()?;
    let mut types = Vec::new();
    for set in &sets {
        match set {
            Value::Set(Type::Dynamic, items) if items.is_empty() => {}
            Value::Set(element, _)
                if element.contains(&Type::Unknown) || element.contains(&Type::Dynamic) =>
            {
                return Err(Failure::unsure("sets of unknown type"));
            }
            Value::Set(element, _) => types.push(element.clone()),
            other => return Err(other.mismatch("a set")),
        }
    }
    let element = if types.is_empty() {
        Type::Dynamic
    } else {
        unify(&types).ok_or("the sets must all have one type")?
    };
    let items = |set| Ok(convert(set, &Type::set(element.clone()))?.as_items()?.to_vec());
    let items = sets.iter().map(items).collect::<Answer<_>>()?;
    Ok((element, items))
}

/// `drops` is asked with whether another set has the element.
fn first_set_without(args: Args, drops: fn(bool) -> bool) -> Answer<Value> {
    let (element, mut sets) = sets(args)?;
    let mut kept = sets.remove(0);
    for other in sets {
        check_comparisons(&kept, &other)?;
        kept.retain(|item| !drops(other.iter().any(|found| found.is_same(item))));
    }
    Ok(Value::Set(element, kept.into()))
}
