//! `ferroflow doctor`. It reads the program and its libraries, and runs none of them.

mod object;
mod search;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use ferroflow::{Error, Result};
use serde_json::{Value, json};

use self::object::{Import, Object};
use self::search::{Dependency, Route, dependencies};
use crate::args::DoctorArgs;
use crate::error::{error, require};
use crate::system::{LIBRARY_NAME, LIBRARY_PATH_VARIABLE};
use crate::text::{json_page, page};

const LIBRARIES: [&str; 3] =
    ["libtensorflow.so", "libtensorflow_framework.so", "libtensorflow_cc.so"];
const PREFIXES: [&str; 6] = ["TF_", "TFE_", "TSL_", "FF_", "_ZN10tensorflow", "_ZNK10tensorflow"];

/// The name that other objects know it by.
fn soname(dependency: &Dependency) -> &str {
    let declared = dependency.object().and_then(|object| object.soname.as_deref());
    declared.unwrap_or_else(|| dependency.name.rsplit('/').next().unwrap_or_default())
}

fn is_tensorflow(dependency: &Dependency) -> bool {
    LIBRARIES.iter().any(|name| soname(dependency).starts_with(name))
}

/// ferroflow's `libtensorflow_framework` has no code, and leads to the `libtensorflow` beside it.
fn is_ferroflow(object: &Object) -> bool {
    let leads_on = object.needed.iter().any(|name| name.starts_with(LIBRARIES[0]));
    object.exports.contains_key("FF_Version")
        || leads_on && !object.exports.keys().any(|name| name.starts_with("TF_"))
}

struct Diagnosis<'a> {
    libraries: Vec<&'a Dependency>,
    /// Other libraries that were not found, so that their imports are unknown.
    unread: Vec<&'a str>,
    imports: BTreeSet<&'a str>,
    /// Symbols, and names of libraries, that ferroflow lacks.
    missing: BTreeSet<String>,
    own: &'a Path,
}

impl<'a> Diagnosis<'a> {
    fn new(program: &'a Object, all: &'a [Dependency], own: &'a Object) -> Diagnosis<'a> {
        let (libraries, others): (Vec<_>, Vec<_>) =
            all.iter().partition(|dependency| is_tensorflow(dependency));
        let users: Vec<_> =
            others.iter().filter_map(|other| other.object()).chain([program]).collect();
        let is_from_tensorflow = |Import { name, .. }: &&Import| {
            let exports = |object: &Object| object.exports.contains_key(name);
            let may_be = PREFIXES.iter().any(|prefix| name.starts_with(prefix))
                || libraries.iter().filter_map(|library| library.object()).any(exports);
            may_be && !users.iter().copied().any(exports)
        };
        let imports: Vec<_> =
            users.iter().flat_map(|user| &user.imports).filter(is_from_tensorflow).collect();
        let shown = |import: &&Import| match &import.version {
            Some(version) if own.exports.contains_key(&import.name) => {
                format!("{}@{version}", import.name)
            }
            _ => import.name.clone(),
        };
        let symbols = imports.iter().filter(|import| !own.provides(import)).map(shown);
        let names = libraries.iter().map(|library| soname(library));
        let files = names.filter(|name| !own.path.with_file_name(name).exists()).map(str::to_owned);
        Diagnosis {
            unread: others
                .iter()
                .filter(|other| other.found.is_none())
                .map(|other| &*other.name)
                .collect(),
            missing: symbols.chain(files).collect(),
            imports: imports.iter().map(|import| &*import.name).collect(),
            libraries,
            own: &own.path,
        }
    }

    fn has_switched(&self) -> bool {
        !self.libraries.is_empty()
            && self.libraries.iter().all(|library| library.object().is_some_and(is_ferroflow))
    }

    /// The variable that puts ferroflow's libraries first, and its value.
    fn switch(&self) -> Option<(&'static str, String)> {
        if self.libraries.is_empty() || self.has_switched() || !self.missing.is_empty() {
            return None;
        }
        let mut routes =
            self.libraries.iter().filter_map(|library| Some(library.found.as_ref()?.1));
        if routes.any(|route| [Route::Preload, Route::Path, Route::Rpath].contains(&route)) {
            let path = |library: &&Dependency| {
                self.own.with_file_name(soname(library)).display().to_string()
            };
            return Some((
                "LD_PRELOAD",
                self.libraries.iter().map(path).collect::<Vec<_>>().join(":"),
            ));
        }
        let dir = self.own.parent()?.display();
        let rest = std::env::var("LD_LIBRARY_PATH").unwrap_or_default();
        Some((
            "LD_LIBRARY_PATH",
            if rest.is_empty() { dir.to_string() } else { format!("{dir}:{rest}") },
        ))
    }

    fn lines(&self, program: &Path) -> Vec<String> {
        let mut lines: Vec<_> =
            self.libraries.iter().map(|library| library_line(library)).collect();
        if lines.is_empty() {
            lines.push(
                "It links to no libtensorflow. If it loads a module that does, name that module."
                    .into(),
            );
        }
        lines.extend(
            self.unread
                .iter()
                .map(|name| format!("{name} is not found, so its imports are not checked.")),
        );
        let count = self.imports.len();
        if !self.missing.is_empty() {
            lines.push(format!(
                "It imports {count} of TensorFlow's symbols. It cannot switch, since ferroflow \
                 lacks:"
            ));
            lines.extend(self.missing.iter().map(|name| format!("  {name}")));
        } else if count > 0 {
            lines.push(format!(
                "It imports {count} of TensorFlow's symbols, and ferroflow exports them all."
            ));
        }
        if self.has_switched() {
            lines.push("It already loads ferroflow.".into());
        }
        if let Some((variable, value)) = self.switch() {
            let quoted = |text: &str| shlex::try_quote(text).unwrap_or_default().into_owned();
            let command =
                format!("  {variable}={} {}", quoted(&value), quoted(&program.to_string_lossy()));
            lines.extend(["To switch:".into(), command]);
            let separators: &[char] =
                if variable == "LD_PRELOAD" { &[':', ' '] } else { &[':', ';'] };
            if self.own.to_string_lossy().contains(separators) {
                lines.push(format!(
                    "First move ferroflow: {variable} cannot hold a path with any of \
                     {separators:?}."
                ));
            }
        }
        lines
    }

    fn to_json(&self) -> Value {
        let library = |library: &&Dependency| {
            json!({
                "name": library.name,
                "path": library.object().map(|object| object.path.to_string_lossy()),
                "found_by": library.found.as_ref().map(|(_, route)| route.name()),
                "is_ferroflow": library.object().is_some_and(is_ferroflow),
            })
        };
        json!({
            "libraries": self.libraries.iter().map(library).collect::<Value>(),
            "unread": self.unread,
            "imports": self.imports,
            "missing": self.missing,
            "switch": self.switch().map(|(variable, value)| json!({
                "variable": variable, "value": value
            })),
        })
    }
}

fn library_line(Dependency { name, found, .. }: &Dependency) -> String {
    let Some((object, route)) = found else { return format!("{name} is not found.") };
    let whose = if is_ferroflow(object) { "ferroflow" } else { "not ferroflow" };
    format!("{name} is {} ({whose}; found by {})", object.path.display(), route.name())
}

/// A name that is no file here is looked up as a shell does. Links are followed, since `$ORIGIN` is
/// where they lead.
fn locate_program(name: &Path) -> Result<PathBuf> {
    let search_path = std::env::var_os("PATH").unwrap_or_default();
    let is_command = !name.exists() && name.components().count() == 1;
    let on_path = std::env::split_paths(&search_path)
        .map(|dir| dir.join(name))
        .find(|at| is_command && at.is_file());
    on_path.as_deref().unwrap_or(name).canonicalize().map_err(|error| Error::io(name, &error))
}

pub fn doctor(args: &DoctorArgs) -> Result<String> {
    if !cfg!(target_os = "linux") {
        return Err(error!(
            Unimplemented,
            "doctor works only on Linux, since it reads ELF programs. Here, put the directory \
             that `ferroflow where --lib-dir` prints first in {LIBRARY_PATH_VARIABLE}, and remove \
             any other {LIBRARY_NAME} from beside the program"
        ));
    }
    let program = Object::read(&locate_program(&args.program)?)?;
    let own = Object::read(&args.own.locate()?)?;
    let program_path = program.path.display();
    let own_path = own.path.display();
    require!(own.exports.contains_key("FF_Version"), "{own_path} is not ferroflow's library")?;
    require!(
        program.architecture == own.architecture,
        "{program_path} is for another processor than {own_path}"
    )?;
    let all = dependencies(&program, is_tensorflow);
    let diagnosis = Diagnosis::new(&program, &all, &own);
    Ok(if args.json {
        json_page(&diagnosis.to_json())
    } else {
        page(&diagnosis.lines(&program.path))
    })
}
