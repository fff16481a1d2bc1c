//! The globals that scripts see: Riak's built-ins, and nothing that depends on the machine.

use std::rc::Rc;

use rquickjs::function::{Func, Opt, Rest};
use rquickjs::{Coerced, Ctx, Exception, Function, Object, Result};

use super::evaluate;
use super::guard::Guard;

type Number = Opt<Coerced<f64>>;
type Unary = fn(f64) -> f64;

/// The C library's versions of these differ between platforms in the last digit.
const PORTABLE_MATH: [(&str, Unary); 19] = [
    ("acos", libm::acos),
    ("acosh", libm::acosh),
    ("asin", libm::asin),
    ("asinh", libm::asinh),
    ("atan", libm::atan),
    ("atanh", libm::atanh),
    ("cbrt", libm::cbrt),
    ("cos", libm::cos),
    ("cosh", libm::cosh),
    ("exp", libm::exp),
    ("expm1", libm::expm1),
    ("log", libm::log),
    ("log10", libm::log10),
    ("log1p", libm::log1p),
    ("log2", libm::log2),
    ("sin", libm::sin),
    ("sinh", libm::sinh),
    ("tan", libm::tan),
    ("tanh", libm::tanh),
];

/// `may_use` says whether the scripts may use a global, which otherwise is left out to save time.
pub(super) fn install(ctx: &Ctx<'_>, guard: &Guard, may_use: impl Fn(&str) -> bool) -> Result<()> {
    let surroundings = &guard.surroundings;
    let math: Object = ctx.globals().get("Math")?;
    for (name, portable) in PORTABLE_MATH {
        math.set(name, Func::new(move |x| portable(number(x))))?;
    }
    let atan2 = |y, x| libm::atan2(number(y), number(x));
    math.set("atan2", Func::new(atan2))?;
    math.set("pow", Func::new(|x, y| power(number(x), number(y))))?;
    let draws = Rc::clone(surroundings);
    math.set("random", Func::new(move || draws.random()))?;

    let log = |Rest(parts): Rest<Coerced<String>>| {
        if let [file, message, ..] = &parts[..] {
            tracing::info!(file = file.0, "{}", message.0);
        }
        true
    };
    ctx.globals().set("ejsLog", Func::new(log))?;

    if may_use("Date") {
        let clock = Rc::clone(surroundings);
        let now = Function::new(ctx.clone(), move || clock.now_millis() as f64)?;
        let replace_date: Function = evaluate(ctx, "date.js", include_str!("date.js"))?.get()?;
        replace_date.call::<_, ()>((now,))?;
    } else {
        ctx.globals().remove("Date")?;
    }

    let guard = guard.clone();
    let spend = move |ctx: Ctx<'_>, steps: Number| {
        if guard.interrupt(number(steps) as u64) {
            return Err(Exception::throw_internal(&ctx, "interrupted"));
        }
        Ok(())
    };
    let meter: Function = evaluate(ctx, "metering.js", include_str!("metering.js"))?.get()?;
    meter.call::<_, ()>((Function::new(ctx.clone(), spend)?,))?;
    if may_use("Riak") {
        evaluate(ctx, "riak.js", include_str!("riak.js"))?;
    }
    Ok(())
}

fn number(argument: Number) -> f64 {
    argument.0.map_or(f64::NAN, |number| number.0)
}

/// C gives 1 for `pow(±1, ∞)` and `pow(1, NaN)`, where JavaScript gives NaN.
fn power(base: f64, exponent: f64) -> f64 {
    if base.abs() == 1.0 && !exponent.is_finite() {
        f64::NAN
    } else {
        libm::pow(base, exponent)
    }
}
