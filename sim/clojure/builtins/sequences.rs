//! The sequence functions that the others are built on.

use std::cmp::Ordering;

use super::numbers::add;
use super::{MANY, Native, native};
use crate::machine::{Arguments, Eval, Machine};
use crate::order::numeric;
use crate::seq::{Cursor, Seq};
use crate::value::Value;

pub const NATIVES: &[Native] = &[
    native("seq", 1..=1, |m, a| {
        m.seq(&a[0]).and_then(|seq| m.non_empty(seq))
    }),
    native("first", 1..=1, |m, a| early_item(m, &a[0], 0)),
    native("second", 1..=1, |m, a| early_item(m, &a[0], 1)),
    native("rest", 1..=1, |m, a| {
        Ok(Value::Seq(after_first(m, &a[0])?.into_seq()))
    }),
    native("next", 1..=1, |m, a| {
        after_first(m, &a[0]).and_then(|rest| m.non_empty(rest.into_seq()))
    }),
    native("cons", 2..=2, |m, a| {
        Ok(Value::Seq(Seq::cons(a[0].clone(), m.seq(&a[1])?)))
    }),
    native("lazy-seq*", 1..=1, |_, a| {
        Ok(Value::Seq(Seq::thunk(a[0].clone())))
    }),
    native("map", 2..=MANY, map),
    native("filter", 2..=2, filter),
    native("take", 2..=2, take),
    native("concat", 0..=MANY, |m, a| {
        chain(m, &Value::vector(a.iter().cloned()))
    }),
    native("chain*", 1..=1, |m, a| chain(m, &a[0])),
    native("range", 0..=3, range),
    native("reduce", 2..=3, reduce),
    native("sort*", 3..=3, sort),
];

/// The item at `index`, which is 0 or 1, or nil.
fn early_item(m: &mut Machine, collection: &Value, index: usize) -> Eval {
    let item = match collection {
        Value::Vector(vector) => vector.get(index).cloned(),
        _ if index == 0 => m.cursor(collection)?.next(m)?,
        _ => after_first(m, collection)?.next(m)?,
    };
    Ok(item.unwrap_or_default())
}

fn after_first(m: &mut Machine, collection: &Value) -> Eval<Cursor> {
    let mut cursor = m.cursor(collection)?;
    cursor.next(m)?;
    Ok(cursor)
}

fn lazy(next: impl FnMut(&mut Machine) -> Eval<Option<Value>> + 'static) -> Eval {
    Ok(Value::Seq(Seq::generate(next)))
}

fn map(m: &mut Machine, arguments: &[Value]) -> Eval {
    let function = arguments[0].clone();
    if let [_, collection] = arguments {
        let mut cursor = m.cursor(collection)?;
        return lazy(move |m| {
            cursor
                .next(m)?
                .map(|item| m.call(&function, &mut [item]))
                .transpose()
        });
    }
    let mut cursors = arguments[1..]
        .iter()
        .map(|it| m.cursor(it))
        .collect::<Eval<Vec<_>>>()?;
    m.grow_tree(cursors.len() - 2)?;
    lazy(move |m| {
        let mut items = Arguments::new();
        for cursor in &mut cursors {
            let Some(item) = cursor.next(m)? else {
                return Ok(None);
            };
            items.push(item);
        }
        m.call(&function, &mut items).map(Some)
    })
}

fn filter(m: &mut Machine, arguments: &[Value]) -> Eval {
    let (test, mut cursor) = (arguments[0].clone(), m.cursor(&arguments[1])?);
    lazy(move |m| {
        while let Some(item) = cursor.next(m)? {
            if m.call(&test, &mut [item.clone()])?.is_truthy() {
                return Ok(Some(item));
            }
        }
        Ok(None)
    })
}

fn take(m: &mut Machine, arguments: &[Value]) -> Eval {
    let (mut left, mut cursor) = (arguments[0].as_float()?, m.cursor(&arguments[1])?);
    lazy(move |m| {
        left -= 1.0;
        if left > -1.0 {
            cursor.next(m)
        } else {
            Ok(None)
        }
    })
}

/// The items of each collection in `collections`, in turn.
fn chain(m: &mut Machine, collections: &Value) -> Eval {
    let (mut outer, mut inner) = (m.cursor(collections)?, Cursor::Done);
    lazy(move |m| {
        loop {
            if let Some(item) = inner.next(m)? {
                return Ok(Some(item));
            }
            let Some(collection) = outer.next(m)? else {
                return Ok(None);
            };
            inner = m.cursor(&collection)?;
        }
    })
}

fn range(_: &mut Machine, arguments: &[Value]) -> Eval {
    let (mut next, end) = match arguments {
        [] => (Value::Int(0), Value::Float(f64::INFINITY)),
        [end] => (Value::Int(0), end.clone()),
        [start, end, ..] => (start.clone(), end.clone()),
    };
    let step = arguments.get(2).cloned().unwrap_or(Value::Int(1));
    let before = if step.as_float()? < 0.0 {
        Ordering::Greater
    } else {
        Ordering::Less
    };
    lazy(move |_| {
        if numeric(&next, &end)? != Some(before) {
            return Ok(None);
        }
        let following = add(&next, &step)?;
        Ok(Some(std::mem::replace(&mut next, following)))
    })
}

fn reduce(m: &mut Machine, arguments: &[Value]) -> Eval {
    let function = &arguments[0];
    let mut cursor = m.cursor(&arguments[arguments.len() - 1])?;
    let first = if let [_, start, _] = arguments {
        Some(start.clone())
    } else {
        cursor.next(m)?
    };
    let Some(mut total) = first else {
        return m.call(function, &mut []);
    };
    while let Some(item) = cursor.next(m)? {
        total = m.nested(|m| m.call(function, &mut [total, item]))?;
        if let Value::Reduced(result) = &total {
            return Ok(Value::clone(result));
        }
    }
    Ok(total)
}

/// `(sort* key-function comparator collection)`
fn sort(m: &mut Machine, arguments: &[Value]) -> Eval {
    let mut keyed = Vec::new();
    for item in m.items(&arguments[2])? {
        keyed.push((
            m.nested(|m| m.call(&arguments[0], &mut [item.clone()]))?,
            item,
        ));
    }
    let sorted = m.nested(|m| merge_sort(m, &arguments[1], keyed))?;
    Ok(Value::list(sorted.into_iter().map(|(_, item)| item)))
}

/// Not the standard library's, which cannot stop at an error and may panic on an inconsistent
/// comparator.
fn merge_sort(
    m: &mut Machine,
    comparator: &Value,
    mut left: Vec<(Value, Value)>,
) -> Eval<Vec<(Value, Value)>> {
    if left.len() < 2 {
        return Ok(left);
    }
    let mut merged = Vec::with_capacity(left.len());
    let right = left.split_off(left.len() / 2);
    let mut left = merge_sort(m, comparator, left)?.into_iter().peekable();
    let mut right = merge_sort(m, comparator, right)?.into_iter().peekable();
    while let (Some(a), Some(b)) = (left.peek(), right.peek()) {
        let right_first = m.compare_with(comparator, &b.0, &a.0)?.is_lt();
        merged.extend(if right_first {
            right.next()
        } else {
            left.next()
        });
    }
    merged.extend(left.chain(right));
    Ok(merged)
}
