//! From a file or a built-in name to a valid scenario.

use std::{path::Path, str::FromStr, sync::Arc};

use serde::{Deserialize, Deserializer, de::Error as _};
use serde_json::{Map, Value};

use super::{
    Error, FORMAT, Location, Origin, Place, Profile, Scenario, Setting, Step, builtin, limits,
    origin::Replacement,
    overrides::overlay,
    problem::{Problem, Within, suggest},
    read::{Reader, read},
    source::{Source, join},
};

/// Changes to make to a scenario as it is loaded, in this order.
#[derive(Clone, Debug, Default)]
pub struct LoadOptions {
    /// One of the file's `[variants]`.
    pub variant: Option<String>,
    /// Overrides of single keys.
    pub settings: Vec<Setting>,
    /// Bucket properties that override the scenario's.
    pub profile: Option<Profile>,
}

/// A preloaded JavaScript file.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Script {
    /// Its path, or its built-in name.
    pub name: String,
    /// Its text.
    pub text: String,
}

impl Scenario {
    /// Loads a file or, if there is no such file, the built-in scenario of that name.
    pub fn load(name: impl AsRef<Path>) -> Result<Self, Error> {
        Self::load_with(name, &LoadOptions::default())
    }

    /// As [`Scenario::load`], with overrides.
    pub fn load_with(name: impl AsRef<Path>, options: &LoadOptions) -> Result<Self, Error> {
        let (source, is_builtin) = builtin::open(name.as_ref(), builtin::Kind::Scenario)?;
        Self::from_source(source, is_builtin, options)
    }

    /// Reads `text`, which is JSON if `name` ends in `.json` and otherwise TOML.
    pub fn parse(name: &str, text: &str, options: &LoadOptions) -> Result<Self, Error> {
        Self::from_source(Source::new(name, text), false, options)
    }

    pub(super) fn from_source(
        source: Source,
        is_builtin: bool,
        options: &LoadOptions,
    ) -> Result<Self, Error> {
        let mut document = source.parse()?;
        let mut origin = Origin {
            source: Some(Arc::new(source)),
            ..Origin::default()
        };
        check_format(&document).map_err(|problem| origin.error(&problem))?;
        let variants = take_variants(&mut document).map_err(|problem| origin.error(&problem))?;
        origin.variants = variants.keys().cloned().collect();
        // A misspelt key is an error even in a variant that is not being run.
        for name in variants.keys() {
            let (mut document, mut origin) = (document.clone(), origin.clone());
            apply_variant(&mut document, &mut origin, &variants, name)?;
            Self::read(&document, origin)?;
        }
        if let Some(name) = &options.variant {
            apply_variant(&mut document, &mut origin, &variants, name)?;
        }
        for setting in &options.settings {
            apply_setting(&mut document, &mut origin, setting)?;
        }
        migrate(&mut document);
        let mut scenario = Self::read(&document, origin)?;
        scenario.load_scripts(is_builtin)?;
        if let Some(profile) = &options.profile {
            scenario.apply_profile(profile);
        }
        scenario.expect_clients_to_pass();
        scenario.validate()?;
        Ok(scenario)
    }

    fn read(document: &Value, origin: Origin) -> Result<Self, Error> {
        let read = Self::deserialize(Reader::new(document));
        let mut scenario =
            read.map_err(|problem| origin.error(&problem.also_known(&["variants"])))?;
        scenario.origin = origin;
        place_steps(&mut scenario.steps, "steps");
        Ok(scenario)
    }

    fn load_scripts(&mut self, is_builtin: bool) -> Result<(), Error> {
        let folder = Path::new(self.origin.name()).parent();
        let folder = folder.unwrap_or(Path::new(""));
        let mut bytes = 0;
        for (number, script) in (1..).zip(&self.scripts) {
            let path = folder.join(script);
            let source = match builtin::file(&path).filter(|_| is_builtin) {
                Some(text) => Ok(Source::new(&path.to_string_lossy(), text)),
                None => Source::open(&path),
            };
            let refuse = |message: String| self.error_at(join("scripts", number), message);
            let Source { name, text, .. } = source.map_err(|error| {
                refuse(error.to_string()).with_help("scripts are relative to the scenario's file")
            })?;
            bytes += text.len() as u64;
            if bytes > limits::FILE_BYTES {
                let limit = limits::FILE_BYTES >> 20;
                return Err(refuse(format!(
                    "the scripts are past the limit of {limit} MiB in all"
                )));
            }
            self.loaded_scripts.push(Script { name, text });
        }
        Ok(())
    }
}

impl FromStr for Scenario {
    type Err = Error;

    /// Reads TOML.
    fn from_str(text: &str) -> Result<Self, Error> {
        Self::parse("scenario", text, &LoadOptions::default())
    }
}

impl<'de> Deserialize<'de> for Scenario {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = Value::deserialize(deserializer)?.to_string();
        Self::parse("scenario.json", &text, &LoadOptions::default()).map_err(D::Error::custom)
    }
}

/// Comes before all else, because a newer file's unknown keys are no misspellings.
fn check_format(document: &Value) -> Result<(), Problem> {
    match read::<Option<u64>>(&document["format"]).within("format")? {
        Some(0) => {
            Err(Problem::new("format", "there is no format 0")
                .help(format!("write format = {FORMAT}")))
        }
        Some(format) if format > FORMAT.into() => {
            let version = env!("CARGO_PKG_VERSION");
            let message = format!(
                "this file has format {format}, and ringsim {version} reads up to format {FORMAT}"
            );
            Err(Problem::new("format", message).help("install a newer ringsim"))
        }
        _ => Ok(()),
    }
}

/// Gives a document of an earlier format the meaning that it had, in the present one.
fn migrate(document: &mut Value) {
    if !read::<u64>(&document["format"]).is_ok_and(|format| format == 1) {
        return;
    }
    document["format"] = FORMAT.into();
    let workloads = match document.get_mut("workloads") {
        Some(Value::Array(all)) => &mut all[..],
        one => one.map_or(&mut [][..], std::slice::from_mut),
    };
    for workload in workloads.iter_mut().filter_map(Value::as_object_mut) {
        if workload.contains_key("rate") {
            workload.entry("arrivals").or_insert("even".into());
        }
    }
}

fn take_variants(document: &mut Value) -> Result<Map<String, Value>, Problem> {
    let most = limits::VARIANTS;
    let message = match (document.as_object_mut()).and_then(|it| it.shift_remove("variants")) {
        None => return Ok(Map::new()),
        Some(Value::Object(variants)) if variants.len() <= most => return Ok(variants),
        Some(Value::Object(_)) => format!("there are more variants than the limit of {most}"),
        Some(_) => "expected tables such as [variants.NAME]".to_owned(),
    };
    Err(Problem::new("variants", message))
}

fn apply_variant(
    document: &mut Value,
    origin: &mut Origin,
    variants: &Map<String, Value>,
    name: &str,
) -> Result<(), Error> {
    let patch = variants.get(name).ok_or_else(|| {
        Error::new(format!("there is no variant `{name}`"))
            .at(Location::whole(origin.name()))
            .with_help(suggest(name, &origin.variants))
    })?;
    let root = join("variants", name);
    let replaced = overlay(document, patch, 0).within(&root);
    for (path, written) in replaced.map_err(|problem| origin.error(&problem))? {
        let by = Replacement::Variant(join(&root, written));
        origin.replaced.push((path, by));
    }
    origin.variant = Some(name.to_owned());
    Ok(())
}

fn apply_setting(
    document: &mut Value,
    origin: &mut Origin,
    setting: &Setting,
) -> Result<(), Error> {
    let option = format!("--set {setting}");
    let replaced = overlay(document, &setting.patch, setting.depth);
    for (path, _) in replaced.map_err(|problem| problem.at(Location::whole(&option)))? {
        let by = Replacement::Option(option.clone());
        origin.replaced.push((path, by));
    }
    origin.settings.push(setting.clone());
    Ok(())
}

fn place_steps(steps: &mut [Step], list: &str) {
    for (number, step) in (1..).zip(steps) {
        let path = join(list, number);
        for (key, nested) in step.action.nested_mut() {
            place_steps(nested, &join(&path, key));
        }
        step.place = Place(Some(path.into()));
    }
}
