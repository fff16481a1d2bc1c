//! Compiling the forms that bind names: `let`, `loop`, `fn` and `letfn`, with destructuring.

use std::rc::Rc;

use super::code::{Arity, Binding, Expr, Field, Function, Group};
use super::compile::{Compiler, Scope, Tail, malformed};
use super::heap::Text;
use super::last_use;
use super::machine::{Eval, refuse, with_stack};
use super::reader::{Bracket, Form};
use super::value::Value;

impl Compiler<'_> {
    pub fn scope(&mut self) -> &mut Scope {
        self.scopes
            .last_mut()
            .expect("all code is inside a function")
    }

    /// Gives `name` a new slot in the current function.
    pub fn declare(&mut self, name: &str) -> usize {
        let scope = self.scope();
        scope.locals.push((name.into(), scope.slots));
        scope.slots += 1;
        scope.slots - 1
    }

    pub fn let_or_loop(
        &mut self,
        name: &str,
        pairs: &[Form],
        body: &[Form],
        tail: Tail,
    ) -> Eval<Expr> {
        let (pairs, []) = pairs.as_chunks() else {
            return Err(refuse(format!(
                "{name} needs an even number of forms in its bindings"
            )));
        };
        let (outside, first_slot) = (self.scope().locals.len(), self.scope().slots);
        let mut bindings = Vec::new();
        for [target, value] in pairs {
            let value = self.expr(value, None)?;
            bindings.push((self.binding(target)?, value));
        }
        let expr = if name == "loop" {
            let body = Box::new(self.body(body, Some(pairs.len()))?);
            Expr::Loop {
                first_slot,
                bindings,
                body,
            }
        } else {
            Expr::Let(bindings, Box::new(self.body(body, tail)?))
        };
        self.scope().locals.truncate(outside);
        Ok(expr)
    }

    pub fn letfn(&mut self, functions: &[Form], body: &[Form], tail: Tail) -> Eval<Expr> {
        let functions = functions
            .iter()
            .map(|function| match function.inside(Bracket::List) {
                Some([Form::Symbol(name), rest @ ..]) => Ok((Rc::clone(name), rest)),
                _ => Err(malformed("letfn")),
            });
        let functions = functions.collect::<Eval<Vec<_>>>()?;
        let group = self.group(&functions)?;
        let (outside, first_slot) = (self.scope().locals.len(), self.scope().slots);
        for (name, _) in &functions {
            self.declare(name);
        }
        let body = self.body(body, tail)?;
        self.scope().locals.truncate(outside);
        Ok(Expr::Functions(group, first_slot, Box::new(body)))
    }

    /// Compiles functions, each given as its name and what follows the name.
    pub fn group(&mut self, functions: &[(Rc<str>, &[Form])]) -> Eval<Rc<Group>> {
        let siblings = functions.iter().map(|(name, _)| Rc::clone(name)).collect();
        self.scopes.push(Scope {
            siblings,
            ..Scope::default()
        });
        let functions = functions
            .iter()
            .map(|(name, forms)| self.function(name, forms));
        let functions = functions.collect::<Eval<_>>()?;
        let captures = self
            .scopes
            .pop()
            .into_iter()
            .flat_map(|scope| scope.captures.into_values());
        Ok(Rc::new(Group {
            functions,
            captures: captures.collect(),
        }))
    }

    fn function(&mut self, name: &Rc<str>, forms: &[Form]) -> Eval<Function> {
        let mut arities = match forms {
            [] => return Err(malformed("fn")),
            [Form::Literal(Value::Str(_)), documented @ ..]
                if documented
                    .first()
                    .is_some_and(|form| matches!(form, Form::Group(..))) =>
            {
                return self.function(name, documented);
            }
            [Form::Group(Bracket::Vector, _), ..] => vec![self.arity(forms)?],
            _ => {
                let lists = forms
                    .iter()
                    .map(|form| form.inside(Bracket::List).unwrap_or_default());
                lists.map(|list| self.arity(list)).collect::<Eval<_>>()?
            }
        };
        arities.sort_by_key(|arity| arity.variadic);
        Ok(Function {
            name: Rc::clone(name),
            arities,
        })
    }

    fn arity(&mut self, forms: &[Form]) -> Eval<Arity> {
        let [Form::Group(Bracket::Vector, parameters), body @ ..] = forms else {
            return Err(refuse("fn needs a vector of parameters"));
        };
        self.scope().locals.clear();
        self.scope().slots = 0;
        let Binding::Sequence {
            items: mut parameters,
            rest,
            whole: None,
        } = self.sequence(parameters)?
        else {
            return Err(malformed("fn"));
        };
        let variadic = rest.is_some();
        parameters.extend(rest.map(|rest| *rest));
        let mut body = self.body(body, Some(parameters.len()))?;
        last_use::mark(&mut body);
        Ok(Arity {
            parameters,
            variadic,
            slots: self.scope().slots,
            body,
        })
    }

    fn binding(&mut self, form: &Form) -> Eval<Binding> {
        with_stack(|| match form {
            Form::Symbol(name) if &**name != "&" => Ok(Binding::Slot(self.declare(name))),
            Form::Group(Bracket::Vector, forms) => self.sequence(forms),
            Form::Group(Bracket::Map, forms) => self.map(forms.as_chunks().0),
            _ => Err(refuse("only a symbol, a vector or a map can be bound")),
        })
    }

    fn sequence(&mut self, forms: &[Form]) -> Eval<Binding> {
        let (forms, whole) = match forms {
            [before @ .., marker, Form::Symbol(name)] if marker.keyword() == Some("as") => {
                (before, Some(name))
            }
            _ => (forms, None),
        };
        let (items, rest) = match forms {
            [before @ .., marker, rest] if marker.symbol() == Some("&") => (before, Some(rest)),
            _ => (forms, None),
        };
        Ok(Binding::Sequence {
            items: items
                .iter()
                .map(|item| self.binding(item))
                .collect::<Eval<_>>()?,
            rest: rest
                .map(|rest| self.binding(rest))
                .transpose()?
                .map(Box::new),
            whole: whole.map(|name| self.declare(name)),
        })
    }

    fn map(&mut self, entries: &[[Form; 2]]) -> Eval<Binding> {
        let option = |name| {
            entries
                .iter()
                .find(|[key, _]| key.keyword() == Some(name))
                .map(|entry| &entry[1])
        };
        let defaults = option("or")
            .and_then(|form| form.inside(Bracket::Map))
            .unwrap_or_default();
        let whole = option("as")
            .and_then(Form::symbol)
            .map(|name| self.declare(name));
        let mut fields = Vec::new();
        for [target, source] in entries {
            let key_of = match target.keyword() {
                Some("or" | "as") => continue,
                Some("keys") => Value::Keyword,
                Some("strs") => Value::Str,
                Some("syms") => Value::Symbol,
                _ => {
                    let key = self.expr(source, None)?;
                    fields.push(self.field(target, key, defaults)?);
                    continue;
                }
            };
            let not_names = || refuse(":keys, :strs and :syms take a vector of symbols");
            for name in source.inside(Bracket::Vector).ok_or_else(not_names)? {
                let name = name.symbol().or(name.keyword()).ok_or_else(not_names)?;
                let local = Form::Symbol(name.rsplit('/').next().unwrap_or(name).into());
                fields.push(self.field(
                    &local,
                    Expr::Constant(key_of(Text::new(name))),
                    defaults,
                )?);
            }
        }
        Ok(Binding::Map { fields, whole })
    }

    fn field(&mut self, target: &Form, key: Expr, defaults: &[Form]) -> Eval<Field> {
        let names_target = |[name, _]: &&[Form; 2]| {
            name.symbol()
                .is_some_and(|name| Some(name) == target.symbol())
        };
        let default = defaults.as_chunks().0.iter().find(names_target);
        let default = default
            .map(|[_, value]| self.expr(value, None))
            .transpose()?;
        Ok(Field {
            binding: self.binding(target)?,
            key,
            default,
        })
    }
}
