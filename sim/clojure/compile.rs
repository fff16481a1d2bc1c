//! From forms to [`Expr`]: special forms, macros, and the resolution of names.

use std::rc::Rc;

use ringsim_store::Map;

use super::code::{Closure, Expr, Place, Try};
use super::library::{self, Definition};
use super::machine::{Eval, Machine, Signal, refuse, with_stack};
use super::macros;
use super::reader::{self, Bracket, Form};
use super::value::Value;

/// The depth of code once its macros are expanded; each clause of a `cond` takes two levels.
const MAX_DEPTH: usize = 500;

/// Compiles `source` to a function of no arguments that gives the value of its last form.
pub fn program(m: &mut Machine, source: &str) -> Eval {
    Compiler::new(m).program(&reader::read(source)?)
}

pub fn malformed(name: &str) -> Signal {
    refuse(format!("malformed ({name} ...)"))
}

pub struct Compiler<'m> {
    machine: &'m mut Machine,
    /// One for each function being compiled, the innermost last.
    pub scopes: Vec<Scope>,
    /// Where the script's own `def`s are among the machine's globals.
    definitions: Map<Rc<str>, usize>,
    /// From `require`: an alias's namespace, and a referred name's full name.
    aliases: Map<String, String>,
    referred: Map<String, String>,
    /// From `use`: the prefixes of the namespaces whose names are all referred.
    used: Vec<String>,
    depth: usize,
    expansions: usize,
}

#[derive(Default)]
pub struct Scope {
    pub locals: Vec<(Rc<str>, usize)>,
    pub slots: usize,
    pub siblings: Vec<Rc<str>>,
    pub captures: Map<Rc<str>, Place>,
}

/// In tail position, how many arguments `recur` takes.
pub type Tail = Option<usize>;

impl<'m> Compiler<'m> {
    fn new(machine: &'m mut Machine) -> Self {
        Self {
            machine,
            scopes: Vec::new(),
            definitions: Map::default(),
            aliases: Map::default(),
            referred: Map::default(),
            used: Vec::new(),
            depth: 0,
            expansions: 0,
        }
    }

    fn program(mut self, forms: &[Form]) -> Eval {
        let no_parameters = Form::Group(Bracket::Vector, Rc::new([]));
        let tail = [no_parameters, Form::call("do", forms.iter().cloned())];
        let group = self.group(&[("".into(), &tail)])?;
        Ok(Closure::value(&group, 0, &Rc::from([])))
    }

    pub fn expr(&mut self, form: &Form, tail: Tail) -> Eval<Expr> {
        if self.depth == MAX_DEPTH {
            return Err(refuse("the code is nested too deeply"));
        }
        self.machine.tick(1)?;
        self.depth += 1;
        let expr = with_stack(|| match form {
            Form::Symbol(name) => self.variable(name),
            Form::Group(Bracket::List, forms) if !forms.is_empty() => {
                self.list(&forms[0], &forms[1..], tail)
            }
            Form::Group(bracket, forms) if !forms.is_empty() => {
                Ok(Expr::Collection(*bracket, self.each(forms)?))
            }
            _ => Ok(Expr::Constant(form.quoted(self.machine)?)),
        });
        self.depth -= 1;
        expr
    }

    fn each(&mut self, forms: &[Form]) -> Eval<Vec<Expr>> {
        forms.iter().map(|form| self.expr(form, None)).collect()
    }

    pub fn body(&mut self, forms: &[Form], tail: Tail) -> Eval<Expr> {
        match forms {
            [] => Ok(Expr::Constant(Value::Nil)),
            [only] => self.expr(only, tail),
            [effects @ .., last] => {
                let mut exprs = self.each(effects)?;
                exprs.push(self.expr(last, tail)?);
                Ok(Expr::Do(exprs))
            }
        }
    }

    fn list(&mut self, head: &Form, arguments: &[Form], tail: Tail) -> Eval<Expr> {
        if let Form::Symbol(name) = head
            && self.own_variable(name).is_none()
        {
            let name = name.strip_prefix("clojure.core/").unwrap_or(name);
            if let Some(expr) = self.special(name, arguments, tail) {
                return expr;
            }
            if macros::exists(name) {
                self.expansions += 1;
                self.machine.tick(arguments.len() + 10)?;
                match macros::expand(name, arguments, self.expansions)? {
                    Some(form) => return self.expr(&form, tail),
                    None if library::find(name).is_none() => return Err(malformed(name)),
                    None => {}
                }
            }
        }
        Ok(Expr::Call(
            Box::new(self.expr(head, None)?),
            self.each(arguments)?,
        ))
    }

    fn special(&mut self, name: &str, arguments: &[Form], tail: Tail) -> Option<Eval<Expr>> {
        Some(match (name, arguments) {
            ("quote", [form]) => form.quoted(self.machine).map(Expr::Constant),
            ("do", _) => self.body(arguments, tail),
            ("if", [test, then, otherwise @ ..]) if otherwise.len() < 2 => {
                self.conditional(test, then, otherwise, tail)
            }
            ("let" | "loop", [Form::Group(Bracket::Vector, pairs), body @ ..]) => {
                self.let_or_loop(name, pairs, body, tail)
            }
            ("letfn", [Form::Group(Bracket::Vector, functions), body @ ..]) => {
                self.letfn(functions, body, tail)
            }
            ("fn", [Form::Symbol(name), rest @ ..]) => {
                self.group(&[(Rc::clone(name), rest)]).map(Expr::Function)
            }
            ("fn", _) => self.group(&[("".into(), arguments)]).map(Expr::Function),
            ("recur", _) => match tail {
                Some(count) if count == arguments.len() => self.each(arguments).map(Expr::Recur),
                Some(count) => Err(refuse(format!("recur needs {count} arguments here"))),
                None => Err(refuse("recur must be in tail position")),
            },
            ("def", [Form::Symbol(name), .., value]) => self.define(name, value),
            ("try", _) => self.attempt(arguments),
            ("ns" | "require" | "use", _) => self
                .require(arguments, name == "use")
                .map(|()| Expr::Constant(Value::Nil)),
            ("new", [Form::Symbol(class), rest @ ..]) => self.expr(
                &Form::call(&format!("{class}."), rest.iter().cloned()),
                tail,
            ),
            (".", [target, Form::Group(Bracket::List, call)]) => self.member(target, call),
            (".", [target, call @ ..]) => self.member(target, call),
            ("quote" | "if" | "let" | "loop" | "letfn" | "def" | "new" | ".", _) => {
                Err(malformed(name))
            }
            _ => return None,
        })
    }

    /// `(. target name arguments…)`, as `(Class/name arguments…)` or `(.name target arguments…)`.
    fn member(&mut self, target: &Form, call: &[Form]) -> Eval<Expr> {
        let [Form::Symbol(name), arguments @ ..] = call else {
            return Err(malformed("."));
        };
        let arguments = arguments.iter().cloned();
        let form = match target {
            Form::Symbol(class)
                if class.starts_with(char::is_uppercase) && self.own_variable(class).is_none() =>
            {
                Form::call(&format!("{class}/{name}"), arguments)
            }
            _ => Form::call(
                &format!(".{name}"),
                [target.clone()].into_iter().chain(arguments),
            ),
        };
        self.expr(&form, None)
    }

    fn conditional(
        &mut self,
        test: &Form,
        then: &Form,
        otherwise: &[Form],
        tail: Tail,
    ) -> Eval<Expr> {
        let parts = [
            self.expr(test, None)?,
            self.expr(then, tail)?,
            self.body(otherwise, tail)?,
        ];
        Ok(Expr::If(Box::new(parts)))
    }

    fn define(&mut self, name: &Rc<str>, value: &Form) -> Eval<Expr> {
        let globals = &mut self.machine.globals;
        let slot = *self.definitions.entry(Rc::clone(name)).or_insert_with(|| {
            globals.push(None);
            globals.len() - 1
        });
        Ok(Expr::Define(slot, Box::new(self.expr(value, None)?)))
    }

    fn attempt(&mut self, forms: &[Form]) -> Eval<Expr> {
        let is_clause = |form: &Form| {
            let head = form
                .inside(Bracket::List)
                .and_then(|list| list.first()?.symbol());
            matches!(head, Some("catch" | "finally"))
        };
        let (body, clauses) =
            forms.split_at(forms.iter().position(is_clause).unwrap_or(forms.len()));
        let mut attempt = Try {
            body: self.body(body, None)?,
            catches: Vec::new(),
            finally: None,
        };
        for clause in clauses {
            match clause.inside(Bracket::List).unwrap_or_default() {
                [head, Form::Symbol(class), Form::Symbol(name), handler @ ..]
                    if head.symbol() == Some("catch") =>
                {
                    let class = class.rsplit('.').next().unwrap_or_default().to_owned();
                    let slot = self.declare(name);
                    attempt
                        .catches
                        .push((class, slot, self.body(handler, None)?));
                    self.scope().locals.pop();
                }
                [head, cleanup @ ..] if head.symbol() == Some("finally") => {
                    attempt.finally = Some(self.body(cleanup, None)?);
                }
                _ => return Err(malformed("try")),
            }
        }
        Ok(Expr::Try(Box::new(attempt)))
    }

    /// Notes the aliases in `[namespace :as alias :refer [names]]`. All namespaces are loaded.
    fn require(&mut self, forms: &[Form], is_use: bool) -> Eval<()> {
        let is_use = is_use || forms.first().and_then(Form::keyword) == Some("use");
        for form in forms {
            self.machine.tick(1)?;
            if let Some(inner) = form.inside(Bracket::List) {
                with_stack(|| self.require(inner, is_use))?;
            }
            let spec = form
                .inside(Bracket::Vector)
                .unwrap_or(std::slice::from_ref(form));
            let has = |option| spec.iter().any(|form| form.keyword() == Some(option));
            if let [Form::Symbol(namespace), ..] = spec
                && (is_use && !has("only") || has("all"))
            {
                self.used.push(library::prefix(namespace));
            }
            let Some([Form::Symbol(namespace), options @ ..]) = form.inside(Bracket::Vector) else {
                continue;
            };
            for [option, value] in options.as_chunks().0 {
                if let (Some("as"), Some(alias)) = (option.keyword(), value.symbol()) {
                    self.aliases.insert(alias.to_owned(), namespace.to_string());
                }
                let names = value.inside(Bracket::Vector).unwrap_or_default();
                for name in names.iter().filter_map(Form::symbol) {
                    self.referred
                        .insert(name.to_owned(), library::prefix(namespace) + name);
                }
            }
        }
        Ok(())
    }

    fn variable(&mut self, name: &Rc<str>) -> Eval<Expr> {
        if let Some(expr) = self.own_variable(name) {
            return Ok(expr);
        }
        let full_name = match name.split_once('/') {
            Some((namespace, short)) if !namespace.is_empty() => {
                library::prefix(self.aliases.get(namespace).map_or(namespace, |full| full)) + short
            }
            _ => {
                self.machine.tick(self.used.len())?;
                let mut used = self.used.iter().map(|prefix| format!("{prefix}{name}"));
                let referred = self.referred.get(&**name).cloned();
                referred
                    .or_else(|| used.find(|full| library::find(full).is_some()))
                    .unwrap_or_else(|| name.to_string())
            }
        };
        match library::find(&full_name) {
            Some(Definition::Native(native)) => Ok(Expr::Constant(Value::Native(native))),
            Some(&Definition::Source(name, source)) => load(self.machine, name, source),
            None => Err(refuse(format!("unable to resolve symbol: {name}"))),
        }
    }

    /// A local, or something that the script has defined.
    fn own_variable(&mut self, name: &Rc<str>) -> Option<Expr> {
        let global = |&slot| Expr::Global(slot, Rc::clone(name));
        let local = place(&mut self.scopes, name).map(Expr::Variable);
        local.or_else(|| self.definitions.get(name).map(global))
    }
}

/// Finds `name` from the innermost of `scopes`, capturing it from outer ones as needed.
fn place(scopes: &mut [Scope], name: &Rc<str>) -> Option<Place> {
    let (scope, outer) = scopes.split_last_mut()?;
    if let Some((_, slot)) = scope.locals.iter().rfind(|local| local.0 == *name) {
        return Some(Place::Local(*slot));
    }
    if let Some(index) = scope.siblings.iter().position(|sibling| sibling == name) {
        return Some(Place::Sibling(index));
    }
    let source = place(outer, name)?;
    Some(Place::Captured(
        scope.captures.insert_full(Rc::clone(name), source).0,
    ))
}

/// A definition from the Clojure part of the library, compiled on first use.
fn load(m: &mut Machine, name: &'static str, source: &str) -> Eval<Expr> {
    if let Some(&slot) = m.library.get(name) {
        return Ok(Expr::Global(slot, name.into()));
    }
    let slot = m.globals.len();
    m.globals.push(None);
    m.library.insert(name, slot);
    let forms = reader::read(source)?;
    let value = match forms.first().and_then(|form| form.inside(Bracket::List)) {
        Some([head, _, value]) if head.symbol() == Some("def") => value.clone(),
        Some([_, function @ ..]) => Form::call("fn", function.iter().cloned()),
        _ => return Err(malformed("def")),
    };
    let program = Compiler::new(m).program(&[value])?;
    m.globals[slot] = Some(m.call(&program, &mut [])?);
    Ok(Expr::Global(slot, name.into()))
}
