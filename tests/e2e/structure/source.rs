//! Reads a crate's source as far as the rules need: what names what, and where methods are.

use std::fs;
use std::path::{Path, PathBuf};

use proc_macro2::{TokenStream, TokenTree};
use ringsim_store::{Map, Set};
use syn::visit::{self, Visit};

/// The segments of a path from a crate's root. Those of a glob end with `*`.
pub type Name = Vec<String>;

/// A crate, with its tests and whatever any feature adds.
#[derive(Default)]
pub struct Source {
    /// Every module but the root.
    pub modules: Set<Name>,
    /// Each path that is written anywhere, with its module and file.
    pub mentions: Vec<(Name, Name, PathBuf)>,
    /// The type of each inherent `impl`, with its file.
    pub impls: Vec<(Name, PathBuf)>,
    /// What each `use` brings in, under the name that it then has.
    imports: Map<Name, Name>,
    /// Each module that has a glob, and the module that this is of.
    globs: Vec<(Name, Name)>,
    types: Set<Name>,
}

impl Source {
    /// The crate whose `lib.rs` is in `root`.
    pub fn read(root: &Path) -> Source {
        let mut source = Source::default();
        let mut reader = Reader {
            source: &mut source,
            root,
            module: Name::new(),
            file: PathBuf::new(),
        };
        reader.read("lib.rs".into());
        source
    }

    /// Follows imports and re-exports to where `name` is defined.
    pub fn definition(&self, name: &[String]) -> Name {
        name.iter().fold(Name::new(), |module, segment| {
            let found = self.look_up(&module, segment, &mut Set::default());
            found.unwrap_or_else(|| within(&module, segment))
        })
    }

    fn look_up(&self, module: &Name, segment: &str, searched: &mut Set<Name>) -> Option<Name> {
        let name = within(module, segment);
        if self.modules.contains(&name) || self.types.contains(&name) {
            return Some(name);
        }
        if let Some(imported) = self.imports.get(&name) {
            return Some(self.definition(imported));
        }
        let is_new = searched.insert(module.clone());
        let mut globs = self.globs.iter().filter(|glob| is_new && glob.0 == *module);
        globs.find_map(|(_, of)| self.look_up(of, segment, searched))
    }
}

fn within(module: &[String], segment: impl ToString) -> Name {
    [module, &[segment.to_string()]].concat()
}

struct Reader<'a> {
    source: &'a mut Source,
    root: &'a Path,
    module: Name,
    /// Within the root.
    file: PathBuf,
}

impl Reader<'_> {
    fn read(&mut self, file: PathBuf) {
        let text = fs::read_to_string(self.root.join(&file)).unwrap();
        let outer = std::mem::replace(&mut self.file, file);
        self.visit_file(&syn::parse_file(&text).unwrap());
        self.file = outer;
    }

    /// Notes a path as it is `written` here, and gives its name. One that starts with another
    /// crate seems to be inside this module, which does no harm.
    fn mention(&mut self, written: &[String]) -> Name {
        let mut name = self.module.clone();
        for segment in written {
            match segment.as_str() {
                "crate" => name.clear(),
                "super" => _ = name.pop(),
                "self" => {}
                _ => name.push(segment.clone()),
            }
        }
        let mention = (name.clone(), self.module.clone(), self.file.clone());
        self.source.mentions.push(mention);
        name
    }

    fn import(&mut self, prefix: &[String], tree: &syn::UseTree) {
        let (item, alias) = match tree {
            syn::UseTree::Name(it) => (&it.ident, None),
            syn::UseTree::Rename(it) => (&it.ident, Some(it.rename.to_string())),
            syn::UseTree::Path(it) => return self.import(&within(prefix, &it.ident), &it.tree),
            syn::UseTree::Group(it) => {
                return it.items.iter().for_each(|tree| self.import(prefix, tree));
            }
            syn::UseTree::Glob(_) => {
                let mut of = self.mention(&within(prefix, "*"));
                of.pop();
                return self.source.globs.push((self.module.clone(), of));
            }
        };
        let imported = self.mention(&within(prefix, item));
        let alias = alias.or(imported.last().cloned()).unwrap_or_default();
        let name = within(&self.module, alias);
        // `use anyhow::anyhow` would be defined by itself.
        if !imported.starts_with(&name) {
            self.source.imports.insert(name, imported);
        }
    }

    /// Finds the paths in tokens that have no known grammar, such as a macro's.
    fn scan(&mut self, prefix: &[String], tokens: TokenStream) {
        let (mut path, mut colons) = (prefix.to_vec(), 0);
        for token in tokens {
            match &token {
                TokenTree::Ident(segment) => {
                    path = within(if colons == 2 { &path } else { prefix }, segment);
                    self.mention(&path);
                }
                TokenTree::Group(it) if colons == 2 => self.scan(&path, it.stream()),
                TokenTree::Group(it) => self.scan(&[], it.stream()),
                _ => {}
            }
            let is_colon = matches!(&token, TokenTree::Punct(it) if it.as_char() == ':');
            colons = if is_colon { colons + 1 } else { 0 };
        }
    }
}

fn segments(path: &syn::Path) -> Vec<String> {
    let segments = path.segments.iter();
    segments.map(|it| it.ident.to_string()).collect()
}

impl Visit<'_> for Reader<'_> {
    fn visit_item_mod(&mut self, item: &syn::ItemMod) {
        self.module.push(item.ident.to_string());
        self.source.modules.insert(self.module.clone());
        let folder = PathBuf::from_iter(&self.module);
        match (&item.content, folder.with_extension("rs")) {
            (Some(_), _) => visit::visit_item_mod(self, item),
            (None, file) if self.root.join(&file).exists() => self.read(file),
            (None, _) => self.read(folder.join("mod.rs")),
        }
        self.module.pop();
    }

    fn visit_item_use(&mut self, item: &syn::ItemUse) {
        self.import(&[], &item.tree);
    }

    fn visit_item_struct(&mut self, item: &syn::ItemStruct) {
        self.source.types.insert(within(&self.module, &item.ident));
        visit::visit_item_struct(self, item);
    }

    fn visit_item_enum(&mut self, item: &syn::ItemEnum) {
        self.source.types.insert(within(&self.module, &item.ident));
        visit::visit_item_enum(self, item);
    }

    fn visit_item_impl(&mut self, item: &syn::ItemImpl) {
        if let (None, syn::Type::Path(of)) = (&item.trait_, &*item.self_ty) {
            let name = self.mention(&segments(&of.path));
            self.source.impls.push((name, self.file.clone()));
        }
        visit::visit_item_impl(self, item);
    }

    fn visit_path(&mut self, path: &syn::Path) {
        self.mention(&segments(path));
        visit::visit_path(self, path);
    }

    fn visit_token_stream(&mut self, tokens: &TokenStream) {
        self.scan(&[], tokens.clone());
    }
}
