//! Macros, as the rewriting rules of `library/macros.clj`.

use std::rc::Rc;
use std::slice;
use std::sync::LazyLock;

use ringsim_store::Map;

use super::machine::Eval;
use super::reader::{self, Form};

/// The text of each macro's rules, by the macro's name.
static RULES: LazyLock<Map<&str, Vec<&str>>> = LazyLock::new(|| {
    let mut rules: Map<_, Vec<_>> = Map::default();
    for line in include_str!("library/macros.clj").lines() {
        if let Some(name) = line
            .strip_prefix('(')
            .and_then(|rest| rest.split([' ', ')']).next())
        {
            rules.entry(name).or_default().push(line);
        }
    }
    rules
});

type Captures<'a> = Vec<(&'a str, &'a [Form])>;

pub fn exists(name: &str) -> bool {
    RULES.contains_key(name)
}

/// Rewrites `(name arguments…)` by the first rule that fits. `serial` makes new names unique.
pub fn expand(name: &str, arguments: &[Form], serial: usize) -> Eval<Option<Form>> {
    for rule in RULES.get(name).into_iter().flatten() {
        if let [Form::Group(_, pattern), template] = &reader::read(rule)?[..] {
            let mut captures = Captures::new();
            if fits(&pattern[1..], arguments, &mut captures) {
                return Ok(fill(template, &captures, serial).pop());
            }
        }
    }
    Ok(None)
}

fn fits<'a>(patterns: &'a [Form], forms: &'a [Form], captures: &mut Captures<'a>) -> bool {
    for (index, pattern) in patterns.iter().enumerate() {
        match (pattern, forms.get(index)) {
            (Form::Symbol(name), _) if name.starts_with("??") => {
                captures.push((name, &forms[index..]));
                return true;
            }
            (Form::Symbol(name), Some(form)) => captures.push((name, slice::from_ref(form))),
            (Form::Literal(a), Some(Form::Literal(b))) if a == b => {}
            (Form::Group(a, inner), Some(Form::Group(b, forms)))
                if a == b && fits(inner, forms, captures) => {}
            _ => return false,
        }
    }
    patterns.len() == forms.len()
}

fn fill(template: &Form, captures: &Captures<'_>, serial: usize) -> Vec<Form> {
    let symbol = |name: String| vec![Form::Symbol(Rc::from(name))];
    match template {
        Form::Group(bracket, parts) => {
            let parts = parts.iter().flat_map(|part| fill(part, captures, serial));
            vec![Form::Group(*bracket, parts.collect())]
        }
        Form::Symbol(name) => match captures.iter().find(|capture| capture.0 == &**name) {
            Some((_, forms)) => forms.to_vec(),
            // With a space, so that no script can write it.
            None if name.ends_with('#') => symbol(format!("{name} {serial}")),
            None => symbol(format!("clojure.core/{name}")),
        },
        other => vec![other.clone()],
    }
}
