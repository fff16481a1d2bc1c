//! Finds each local's last use, where its value can be moved instead of copied.
//!
//! A collection that nothing else points to is changed in place, so this is what spares
//! `(reduce #(assoc %1 …) …)` from copying a path of its tree at every step.

use super::code::{Binding, Expr, Group, Place};
use super::machine::with_stack;

/// One bit for each of a function's first slots. Later slots are never moved.
type Slots = u64;
const ALL: Slots = Slots::MAX;

/// Rewrites the last uses in a function's body.
pub fn mark(body: &mut Expr) {
    visit(body, 0, 0);
}

fn bit(slot: usize) -> Option<Slots> {
    Slots::checked_shl(1, slot.try_into().ok()?)
}

/// Walks backwards from the slots needed `after` the expression to those needed before it.
/// `looping` is what the next turn of the enclosing loop needs.
fn visit(expr: &mut Expr, after: Slots, looping: Slots) -> Slots {
    let in_order = |exprs: &mut [Expr], after| {
        exprs
            .iter_mut()
            .rfold(after, |after, expr| visit(expr, after, looping))
    };
    with_stack(|| match expr {
        &mut Expr::Variable(Place::Local(slot)) if let Some(bit) = bit(slot) => {
            if after & bit == 0 {
                *expr = Expr::Move(slot);
            }
            after | bit
        }
        Expr::Constant(_) | Expr::Variable(_) | Expr::Move(_) | Expr::Global(..) => after,
        Expr::Define(_, value) => visit(value, after, looping),
        Expr::If(parts) => {
            let [test, then, otherwise] = &mut **parts;
            let branches = visit(then, after, looping) | visit(otherwise, after, looping);
            visit(test, branches, looping)
        }
        Expr::Do(exprs) | Expr::Collection(_, exprs) => in_order(exprs, after),
        Expr::Recur(arguments) => in_order(arguments, looping),
        Expr::Call(callee, arguments) => visit(callee, in_order(arguments, after), looping),
        Expr::Let(bindings, body) => before_bindings(bindings, visit(body, after, looping)),
        Expr::Loop {
            first_slot,
            bindings,
            body,
        } => {
            let outer = bit(*first_slot).map_or(ALL, |bit| bit - 1);
            before_bindings(bindings, visit(body, after, after | outer))
        }
        Expr::Function(group) => after | captured(group),
        Expr::Functions(group, _, body) => visit(body, after, looping) | captured(group),
        // A handler may run from anywhere in the body.
        Expr::Try(_) => ALL,
    })
}

fn before_bindings(bindings: &mut [(Binding, Expr)], after: Slots) -> Slots {
    bindings.iter_mut().rfold(after, |after, (binding, value)| {
        visit(value, if reads_locals(binding) { ALL } else { after }, 0)
    })
}

/// Whether a key or a default in `binding` is computed.
fn reads_locals(binding: &Binding) -> bool {
    match binding {
        Binding::Slot(_) => false,
        Binding::Sequence { items, rest, .. } => {
            items.iter().chain(rest.as_deref()).any(reads_locals)
        }
        Binding::Map { fields, .. } => fields.iter().any(|field| {
            let mut exprs = field.default.iter().chain([&field.key]);
            exprs.any(|expr| !matches!(expr, Expr::Constant(_))) || reads_locals(&field.binding)
        }),
    }
}

fn captured(group: &Group) -> Slots {
    group.captures.iter().fold(0, |slots, place| match place {
        Place::Local(slot) => slots | bit(*slot).unwrap_or(0),
        _ => slots,
    })
}
