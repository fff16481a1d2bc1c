//! Running compiled code.

use std::mem;
use std::rc::Rc;

use super::code::{Binding, Closure, Expr, Field, Group, Place, Try};
use super::heap::Shared;
use super::machine::{Arguments, Eval, Machine, Signal, throw};
use super::reader::Bracket;
use super::value::Value;

/// One running call.
#[derive(Clone, Copy)]
struct Frame<'a> {
    closure: &'a Shared<Closure>,
    /// Where its locals start on the stack.
    base: usize,
}

impl Machine {
    /// The callee may take the arguments, and leave nil in their place.
    pub fn call(&mut self, callee: &Value, arguments: &mut [Value]) -> Eval {
        match (callee, &*arguments) {
            (Value::Closure(closure), _) => self.call_closure(closure, arguments),
            (Value::Native(native), _) if native.arity.contains(&arguments.len()) => {
                self.tick(1)?;
                native.run(self, arguments)
            }
            (Value::Native(native), _) => Err(wrong_arity(native.name, arguments)),
            (Value::Keyword(_) | Value::Symbol(_), [map, default @ ..]) if default.len() < 2 => {
                self.get_or(map, callee, default.first())
            }
            (Value::Map(_) | Value::Set(_), [key, default @ ..]) if default.len() < 2 => {
                self.get_or(callee, key, default.first())
            }
            (Value::Vector(_), [index]) => self.nth(callee, index, None),
            (Value::Keyword(_) | Value::Map(_) | Value::Set(_) | Value::Vector(_), _) => {
                Err(wrong_arity(callee.kind(), arguments))
            }
            _ => Err(callee.mismatch("a function")),
        }
    }

    fn call_closure(&mut self, closure: &Shared<Closure>, arguments: &mut [Value]) -> Eval {
        let function = &closure.group.functions[closure.index];
        let count = arguments.len();
        let mut arities = function.arities.iter();
        let arity =
            arities.find(|it| it.required() == count || it.variadic && it.required() < count);
        let arity = arity.ok_or_else(|| wrong_arity(&function.name, arguments))?;
        let frame = Frame {
            closure,
            base: self.stack.len(),
        };
        self.tick(1 + (arity.slots + count) / 4)?;
        self.stack.resize(frame.base + arity.slots, Value::Nil);

        let (fixed, extra) = arguments.split_at_mut(arity.required());
        let rest = || {
            if extra.is_empty() {
                Value::Nil
            } else {
                Value::list(extra.iter_mut().map(mem::take))
            }
        };
        let values = fixed
            .iter_mut()
            .map(mem::take)
            .chain(arity.variadic.then(rest));
        let result = self
            .bind_all(arity.parameters.iter(), values, frame)
            .and_then(|()| self.repeat(arity.parameters.iter(), &arity.body, frame));
        self.stack.truncate(frame.base);
        result
    }

    /// Evaluates `body` until it ends in something other than `recur`.
    fn repeat<'a>(
        &mut self,
        bindings: impl Iterator<Item = &'a Binding> + Clone,
        body: &Expr,
        frame: Frame<'_>,
    ) -> Eval {
        loop {
            match self.eval(body, frame) {
                Err(Signal::Recur) => {
                    let values = mem::take(&mut self.recur_arguments);
                    self.bind_all(bindings.clone(), values, frame)?;
                }
                result => return result,
            }
        }
    }

    #[inline]
    fn eval(&mut self, expr: &Expr, frame: Frame<'_>) -> Eval {
        match expr {
            Expr::Constant(value) => Ok(value.clone()),
            Expr::Variable(place) => Ok(self.variable(*place, frame)),
            Expr::Move(slot) => Ok(mem::take(&mut self.stack[frame.base + slot])),
            _ => self.nested(|m| m.eval_compound(expr, frame)),
        }
    }

    fn eval_compound(&mut self, expr: &Expr, frame: Frame<'_>) -> Eval {
        match expr {
            Expr::Constant(_) | Expr::Variable(_) | Expr::Move(_) => self.eval(expr, frame),
            Expr::Call(callee, arguments) => match &**callee {
                Expr::Constant(callee) => self.eval_call(callee, arguments, frame),
                _ => {
                    let callee = self.eval(callee, frame)?;
                    self.eval_call(&callee, arguments, frame)
                }
            },
            Expr::Global(slot, name) => self.globals[*slot]
                .clone()
                .ok_or_else(|| throw("IllegalStateException", format!("{name} is unbound"))),
            Expr::Define(slot, value) => {
                let value = self.eval(value, frame)?;
                Ok(self.globals[*slot].insert(value).clone())
            }
            Expr::If(parts) => {
                let [test, then, otherwise] = &**parts;
                let branch = if self.eval(test, frame)?.is_truthy() {
                    then
                } else {
                    otherwise
                };
                self.eval(branch, frame)
            }
            Expr::Do(exprs) => Ok(self.eval_all(exprs, frame)?.pop().unwrap_or_default()),
            Expr::Let(bindings, body) => {
                self.bind_each(bindings, frame)?;
                self.eval(body, frame)
            }
            Expr::Loop { bindings, body, .. } => {
                self.bind_each(bindings, frame)?;
                self.repeat(bindings.iter().map(|pair| &pair.0), body, frame)
            }
            Expr::Recur(arguments) => {
                self.recur_arguments = self.eval_all(arguments, frame)?;
                Err(Signal::Recur)
            }
            Expr::Function(group) => Ok(Closure::value(group, 0, &self.capture(group, frame))),
            Expr::Functions(group, first_slot, body) => {
                let captured = self.capture(group, frame);
                for index in 0..group.functions.len() {
                    self.stack[frame.base + first_slot + index] =
                        Closure::value(group, index, &captured);
                }
                self.eval(body, frame)
            }
            Expr::Collection(bracket, items) => {
                let items = self.eval_all(items, frame)?;
                bracket.collect(self, &items)
            }
            Expr::Try(attempt) => self.attempt(attempt, frame),
        }
    }

    /// Most calls have few arguments, and arrays are much quicker to build than a list.
    fn eval_call(&mut self, callee: &Value, arguments: &[Expr], frame: Frame<'_>) -> Eval {
        let mut eval = |expr| self.eval(expr, frame);
        let arguments: &mut [Value] = match arguments {
            [a] => &mut [eval(a)?],
            [a, b] => &mut [eval(a)?, eval(b)?],
            [a, b, c] => &mut [eval(a)?, eval(b)?, eval(c)?],
            _ => &mut self.eval_all(arguments, frame)?,
        };
        self.call(callee, arguments)
    }

    fn eval_all(&mut self, exprs: &[Expr], frame: Frame<'_>) -> Eval<Arguments> {
        self.tick(exprs.len() / 4)?;
        let mut values = Arguments::new();
        for expr in exprs {
            values.push(self.eval(expr, frame)?);
        }
        Ok(values)
    }

    fn variable(&self, place: Place, Frame { closure, base }: Frame<'_>) -> Value {
        match place {
            Place::Local(slot) => self.stack[base + slot].clone(),
            Place::Captured(index) => closure.captured[index].clone(),
            Place::Sibling(index) if index == closure.index => Value::Closure(closure.clone()),
            Place::Sibling(index) => Closure::value(&closure.group, index, &closure.captured),
        }
    }

    fn capture(&self, group: &Group, frame: Frame<'_>) -> Rc<[Value]> {
        group
            .captures
            .iter()
            .map(|&place| self.variable(place, frame))
            .collect()
    }

    fn attempt(&mut self, attempt: &Try, frame: Frame<'_>) -> Eval {
        let mut result = self.eval(&attempt.body, frame);
        if let Err(Signal::Thrown(thrown)) = &result
            && let Some((_, slot, handler)) = attempt
                .catches
                .iter()
                .find(|(class, ..)| catches(class, &thrown.class))
        {
            self.stack[frame.base + slot] = Value::Exception(thrown.clone());
            result = self.eval(handler, frame);
        }
        if let Some(cleanup) = &attempt.finally
            && !matches!(result, Err(Signal::Limit(_)))
        {
            self.eval(cleanup, frame)?;
        }
        result
    }

    fn bind_each(&mut self, bindings: &[(Binding, Expr)], frame: Frame<'_>) -> Eval<()> {
        bindings.iter().try_for_each(|(binding, expr)| {
            let value = self.eval(expr, frame)?;
            self.bind(binding, value, frame)
        })
    }

    fn bind_all<'a>(
        &mut self,
        bindings: impl Iterator<Item = &'a Binding>,
        values: impl IntoIterator<Item = Value>,
        frame: Frame<'_>,
    ) -> Eval<()> {
        bindings
            .zip(values)
            .try_for_each(|(binding, value)| self.bind(binding, value, frame))
    }

    #[inline]
    fn bind(&mut self, binding: &Binding, value: Value, frame: Frame<'_>) -> Eval<()> {
        let (whole, value) = match binding {
            Binding::Slot(slot) => (Some(*slot), value),
            Binding::Sequence { items, rest, whole } => {
                self.nested(|m| m.bind_sequence(items, rest.as_deref(), &value, frame))?;
                (*whole, value)
            }
            Binding::Map { fields, whole } => {
                return self.nested(|m| m.bind_map(fields, *whole, value, frame));
            }
        };
        if let Some(slot) = whole {
            self.stack[frame.base + slot] = value;
        }
        Ok(())
    }

    fn bind_sequence(
        &mut self,
        items: &[Binding],
        rest: Option<&Binding>,
        value: &Value,
        frame: Frame<'_>,
    ) -> Eval<()> {
        let mut cursor = self.cursor(value)?;
        for binding in items {
            let item = cursor.next(self)?.unwrap_or_default();
            self.bind(binding, item, frame)?;
        }
        let Some(binding) = rest else { return Ok(()) };
        let remaining = self.non_empty(cursor.into_seq())?;
        self.bind(binding, remaining, frame)
    }

    fn bind_map(
        &mut self,
        fields: &[Field],
        whole: Option<usize>,
        value: Value,
        frame: Frame<'_>,
    ) -> Eval<()> {
        let map = match value {
            // Keyword arguments: alternating keys and values, or one map.
            Value::Seq(_) => match &self.items(&value)?[..] {
                [map] => map.clone(),
                items => Bracket::Map.collect(self, items)?,
            },
            _ => value,
        };
        if let Some(slot) = whole {
            self.stack[frame.base + slot] = map.clone();
        }
        for Field {
            binding,
            key,
            default,
        } in fields
        {
            let key = self.eval(key, frame)?;
            let found = match (self.get(&map, &key)?, default) {
                (None, Some(default)) => self.eval(default, frame)?,
                (found, _) => found.unwrap_or_default(),
            };
            self.bind(binding, found, frame)?;
        }
        Ok(())
    }
}

fn wrong_arity(name: &str, arguments: &[Value]) -> Signal {
    let name = if name.is_empty() { "fn" } else { name };
    throw(
        "ArityException",
        format!(
            "wrong number of args ({}) passed to {name}",
            arguments.len()
        ),
    )
}

/// Whether `(catch class …)` takes an exception of the class `thrown`.
fn catches(class: &str, thrown: &str) -> bool {
    match class {
        "Throwable" => true,
        "Error" => thrown.ends_with("Error"),
        "Exception" => !thrown.ends_with("Error"),
        "RuntimeException" => !thrown.ends_with("Error") && thrown != "Exception",
        "IllegalArgumentException"
            if matches!(thrown, "NumberFormatException" | "ArityException") =>
        {
            true
        }
        _ => class == thrown,
    }
}
