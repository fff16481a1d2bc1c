//! From text to forms.

use std::rc::Rc;

use super::builtins::Pattern;
use super::collections::Table;
use super::heap::Text;
use super::machine::{Eval, Machine, Signal, refuse, with_stack};
use super::value::Value;

const MAX_SOURCE_BYTES: usize = 1 << 20;
const MAX_NESTING: usize = 100;
/// As in Clojure.
const MAX_PERCENT_ARGUMENT: usize = 20;

pub const CHARACTER_NAMES: [(&str, char); 6] = [
    ("newline", '\n'),
    ("space", ' '),
    ("tab", '\t'),
    ("return", '\r'),
    ("backspace", '\x08'),
    ("formfeed", '\x0c'),
];

/// A piece of source code. Cloning is cheap.
#[derive(Clone)]
pub enum Form {
    Literal(Value),
    Symbol(Rc<str>),
    Regex(Rc<str>),
    Group(Bracket, Rc<[Form]>),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Bracket {
    List,
    Vector,
    Map,
    Set,
}

impl Form {
    /// A call of the core function or macro `name`, whatever the script has called that.
    pub fn call(name: &str, arguments: impl IntoIterator<Item = Form>) -> Self {
        let head = Self::Symbol(format!("clojure.core/{name}").into());
        Self::Group(Bracket::List, [head].into_iter().chain(arguments).collect())
    }

    pub fn symbol(&self) -> Option<&str> {
        if let Self::Symbol(name) = self {
            Some(name)
        } else {
            None
        }
    }

    pub fn keyword(&self) -> Option<&str> {
        if let Self::Literal(Value::Keyword(name)) = self {
            Some(name)
        } else {
            None
        }
    }

    pub fn inside(&self, wanted: Bracket) -> Option<&[Form]> {
        match self {
            Self::Group(bracket, forms) if *bracket == wanted => Some(forms),
            _ => None,
        }
    }

    /// The form as data.
    pub fn quoted(&self, m: &mut Machine) -> Eval {
        let (bracket, forms) = match self {
            Self::Literal(value) => return Ok(value.clone()),
            Self::Symbol(name) => return Ok(Value::Symbol(Text::new(name))),
            Self::Regex(source) => return Ok(Value::Regex(Pattern::compile(m, source)?)),
            Self::Group(bracket, forms) => (bracket, forms),
        };
        let items = forms
            .iter()
            .map(|form| m.nested(|m| form.quoted(m)))
            .collect::<Eval<Vec<_>>>()?;
        bracket.collect(m, &items)
    }
}

impl Bracket {
    /// The collection that these brackets make of `items`.
    pub fn collect(self, m: &mut Machine, items: &[Value]) -> Eval {
        Ok(match self {
            Self::List => Value::list(items.iter().cloned()),
            Self::Vector => Value::vector(items.iter().cloned()),
            Self::Map => m.assoc(Value::Map(Table::new()), items)?,
            Self::Set => items
                .iter()
                .cloned()
                .try_fold(Value::Set(Table::new()), |set, item| m.conj(set, item))?,
        })
    }
}

/// Reads every form in `source`.
pub fn read(source: &str) -> Eval<Vec<Form>> {
    if source.len() > MAX_SOURCE_BYTES {
        return Err(refuse(format!(
            "the source is longer than {MAX_SOURCE_BYTES} bytes"
        )));
    }
    let rest = source.trim_start_matches('\u{feff}');
    Reader {
        source,
        rest,
        depth: 0,
        lambda: None,
    }
    .until(None)
}

struct Reader<'a> {
    source: &'a str,
    rest: &'a str,
    depth: usize,
    /// Inside `#(…)`: the highest `%n` so far, and whether `%&` was seen.
    lambda: Option<(usize, bool)>,
}

impl<'a> Reader<'a> {
    fn error(&self, message: &str) -> Signal {
        let before = &self.source[..self.source.len() - self.rest.len()];
        refuse(format!(
            "line {}: {message}",
            before.matches('\n').count() + 1
        ))
    }

    fn eat(&mut self, prefix: &str) -> bool {
        self.rest
            .strip_prefix(prefix)
            .map(|rest| self.rest = rest)
            .is_some()
    }

    fn next_char(&mut self, within: &str) -> Eval<char> {
        let mut chars = self.rest.chars();
        let next = chars
            .next()
            .ok_or_else(|| self.error(&format!("the source ends {within}")))?;
        self.rest = chars.as_str();
        Ok(next)
    }

    fn take_until(&mut self, end: impl Fn(char) -> bool) -> &'a str {
        let (taken, rest) = self
            .rest
            .split_at(self.rest.find(end).unwrap_or(self.rest.len()));
        self.rest = rest;
        taken
    }

    fn token(&mut self) -> &'a str {
        self.take_until(|c| c.is_whitespace() || ",;\"()[]{}@^`~\\".contains(c))
    }

    fn skip_blanks(&mut self) -> Eval<()> {
        loop {
            self.take_until(|c| !c.is_whitespace() && c != ',');
            if self.eat(";") {
                self.take_until(|c| c == '\n');
            } else if self.eat("#_") {
                self.form()?;
            } else {
                return Ok(());
            }
        }
    }

    /// Forms up to `close`, or to the end of the source.
    fn until(&mut self, close: Option<&str>) -> Eval<Vec<Form>> {
        let mut forms = Vec::new();
        loop {
            self.skip_blanks()?;
            match close {
                Some(close) if self.eat(close) => return Ok(forms),
                Some(close) if self.rest.is_empty() => {
                    return Err(self.error(&format!("the source ends before a closing {close}")));
                }
                None if self.rest.is_empty() => return Ok(forms),
                _ => forms.push(self.form()?),
            }
        }
    }

    fn group(&mut self, bracket: Bracket, close: &str) -> Eval<Form> {
        let forms = self.until(Some(close))?;
        if bracket == Bracket::Map && forms.len() % 2 == 1 {
            return Err(self.error("a map needs an even number of forms"));
        }
        Ok(Form::Group(bracket, forms.into()))
    }

    fn form(&mut self) -> Eval<Form> {
        if self.depth == MAX_NESTING {
            return Err(self.error(&format!("forms are nested more than {MAX_NESTING} deep")));
        }
        self.depth += 1;
        let form = with_stack(|| self.form_here());
        self.depth -= 1;
        form
    }

    fn form_here(&mut self) -> Eval<Form> {
        self.skip_blanks()?;
        let start = self.rest;
        match self.next_char("where a form should be")? {
            '(' => self.group(Bracket::List, ")"),
            '[' => self.group(Bracket::Vector, "]"),
            '{' => self.group(Bracket::Map, "}"),
            '"' => Ok(Form::Literal(Value::text(&self.string()?))),
            '\\' => self.character().map(|c| Form::Literal(Value::Char(c))),
            '\'' => Ok(Form::call("quote", [self.form()?])),
            '@' => Ok(Form::call("deref", [self.form()?])),
            // Metadata, such as a type hint, changes nothing here.
            '^' => self.form().and_then(|_| self.form()),
            '#' => self.dispatch(),
            c @ (')' | ']' | '}') => Err(self.error(&format!("unmatched {c}"))),
            c @ ('`' | '~') => {
                Err(self.error(&format!("{c} is not supported: there are no macros")))
            }
            _ => {
                self.rest = start;
                self.atom()
            }
        }
    }

    fn dispatch(&mut self) -> Eval<Form> {
        match self.next_char("after #")? {
            '{' => self.group(Bracket::Set, "}"),
            '(' => self.lambda(),
            '"' => self.regex(),
            '\'' => self.form(),
            '^' => self.form().and_then(|_| self.form()),
            '#' => match self.token() {
                "Inf" => Ok(Form::Literal(Value::Float(f64::INFINITY))),
                "-Inf" => Ok(Form::Literal(Value::Float(f64::NEG_INFINITY))),
                "NaN" => Ok(Form::Literal(Value::Float(f64::NAN))),
                other => Err(self.error(&format!("##{other} is not supported"))),
            },
            first => {
                let rest = self.token();
                Err(self.error(&format!("#{first}{rest} is not supported")))
            }
        }
    }

    fn lambda(&mut self) -> Eval<Form> {
        if self.lambda.replace((0, false)).is_some() {
            return Err(self.error("#() cannot be nested"));
        }
        let body = self.group(Bracket::List, ")")?;
        let (count, variadic) = self.lambda.take().unwrap_or_default();
        let rest = variadic.then(|| ["&".to_owned(), "%&".to_owned()]);
        let names = (1..=count)
            .map(|n| format!("%{n}"))
            .chain(rest.into_iter().flatten());
        let parameters = names.map(|name| Form::Symbol(name.into())).collect();
        Ok(Form::call(
            "fn",
            [Form::Group(Bracket::Vector, parameters), body],
        ))
    }

    fn regex(&mut self) -> Eval<Form> {
        let start = self.rest;
        loop {
            match self.next_char("inside a regular expression")? {
                '"' => {
                    return Ok(Form::Regex(
                        start[..start.len() - self.rest.len() - 1].into(),
                    ));
                }
                '\\' => _ = self.next_char("inside a regular expression")?,
                _ => {}
            }
        }
    }

    fn string(&mut self) -> Eval<String> {
        let mut text = String::new();
        loop {
            text.push_str(self.take_until(|c| c == '"' || c == '\\'));
            if self.next_char("inside a string")? == '"' {
                return Ok(text);
            }
            text.push(match self.next_char("inside a string")? {
                'n' => '\n',
                't' => '\t',
                'r' => '\r',
                'b' => '\x08',
                'f' => '\x0c',
                'u' => {
                    let code = self.rest.get(..4).and_then(code_point);
                    let c = code.ok_or_else(|| self.error("invalid \\u escape"))?;
                    self.rest = &self.rest[4..];
                    c
                }
                c @ ('"' | '\\') => c,
                c => return Err(self.error(&format!("unsupported escape \\{c}"))),
            });
        }
    }

    fn character(&mut self) -> Eval<char> {
        let first = self.next_char("after \\")?;
        let more = self.token();
        let name = format!("{first}{more}");
        let named = CHARACTER_NAMES
            .iter()
            .find(|entry| entry.0 == name)
            .map(|entry| entry.1);
        let found = if more.is_empty() { Some(first) } else { named };
        let found = found.or_else(|| code_point(name.strip_prefix('u')?));
        found.ok_or_else(|| self.error(&format!("unsupported character \\{name}")))
    }

    fn atom(&mut self) -> Eval<Form> {
        let token = self.token();
        let unsigned = token.strip_prefix(['+', '-']).unwrap_or(token);
        Ok(Form::Literal(match token {
            "nil" => Value::Nil,
            "true" | "false" => Value::Bool(token == "true"),
            ":" => return Err(self.error("a keyword needs a name")),
            _ if token.starts_with(':') => Value::keyword(token.trim_start_matches(':')),
            _ if unsigned.starts_with(|c: char| c.is_ascii_digit()) => number(token, unsigned)
                .ok_or_else(|| self.error(&format!("invalid or unsupported number {token}")))?,
            _ => return Ok(self.symbol(token)),
        }))
    }

    fn symbol(&mut self, token: &str) -> Form {
        let Some((count, variadic)) = &mut self.lambda else {
            return Form::Symbol(token.into());
        };
        let name = if token == "%" { "%1" } else { token };
        *variadic |= name == "%&";
        if let Some(Ok(n @ ..=MAX_PERCENT_ARGUMENT)) = name.strip_prefix('%').map(str::parse) {
            *count = n.max(*count);
        }
        Form::Symbol(name.into())
    }
}

fn code_point(hex: &str) -> Option<char> {
    char::from_u32(u32::from_str_radix(hex, 16).ok()?)
}

fn number(token: &str, unsigned: &str) -> Option<Value> {
    let integer = |digits: &str, radix| {
        let size = i128::from(u64::from_str_radix(digits, radix).ok()?);
        Value::exact(if token.starts_with('-') { -size } else { size }, 1).ok()
    };
    if let Some((top, bottom)) = token.split_once('/') {
        let whole = |digits: &str| digits.parse::<i64>().ok().map(i128::from);
        Value::exact(whole(top)?, whole(bottom)?).ok()
    } else if let Some(hex) = unsigned.strip_prefix("0x") {
        integer(hex, 16)
    } else if let Some((radix, digits)) = unsigned.split_once('r') {
        integer(
            digits,
            radix.parse().ok().filter(|it| (2..=36).contains(it))?,
        )
    } else if token.contains(['.', 'e', 'E']) {
        token.parse().ok().map(Value::Float)
    } else {
        let radix = if unsigned.starts_with('0') { 8 } else { 10 };
        integer(unsigned.trim_end_matches('N'), radix)
    }
}
