//! What the dynamic loader reads from a program or library.

use std::collections::HashMap;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use elf::endian::AnyEndian;
use elf::file::Class;
use elf::{ElfStream, ParseError, abi};
use ferroflow::{Error, Result};

use crate::error::{invalid, require};

pub struct Import {
    pub name: String,
    pub version: Option<String>,
}

pub struct Object {
    pub path: PathBuf,
    /// The loader passes over libraries of another.
    pub architecture: (Class, u16),
    pub soname: Option<String>,
    pub needed: Vec<String>,
    /// None if there is a `runpath`, as the loader has it.
    pub rpath: Option<String>,
    pub runpath: Option<String>,
    /// Without the weak ones, which may be absent.
    pub imports: Vec<Import>,
    /// Names, and their versions.
    pub exports: HashMap<String, Option<String>>,
}

type Stream = ElfStream<AnyEndian, File>;

impl Object {
    pub fn read(path: &Path) -> Result<Object> {
        let shown = path.display();
        let failed = |error| Error::io(path, &error);
        // Opening a pipe would wait for a writer.
        require!(path.metadata().map_err(failed)?.is_file(), "{shown} is not a file")?;
        let file = File::open(path).map_err(failed)?;
        let mut magic = Vec::new();
        (&file).take(4).read_to_end(&mut magic).map_err(failed)?;
        let foreign = match magic[..] {
            [b'M', b'Z', ..] => Some("Windows"),
            [0xcf, 0xfa, 0xed, 0xfe] | [0xca, 0xfe, 0xba, 0xbe] => Some("macOS"),
            _ => None,
        };
        if let Some(system) = foreign {
            return Err(invalid!("{shown} is for {system}, and doctor reads only ELF programs"));
        }
        require!(
            magic == abi::ELFMAGIC,
            "{shown} is not an ELF program or library. For a script, name the native module that \
             it loads, such as tfjs_binding.node"
        )?;
        let damaged = |error: ParseError| invalid!("{shown} is damaged or cut short: {error}");
        let mut stream = Stream::open_stream(file).map_err(damaged)?;
        require!(
            !stream.section_headers().is_empty(),
            "{shown} has no section headers to find its symbols by"
        )?;
        parse(path, &mut stream).map_err(damaged)
    }

    pub fn provides(&self, import: &Import) -> bool {
        self.exports
            .get(&import.name)
            .is_some_and(|version| import.version.is_none() || *version == import.version)
    }
}

fn parse(path: &Path, stream: &mut Stream) -> std::result::Result<Object, ParseError> {
    let architecture = (stream.ehdr.class, stream.ehdr.e_machine);
    let entries: Vec<_> = stream.dynamic()?.into_iter().flatten().collect();
    let mut tagged = Vec::new();
    let mut symbols = Vec::new();
    if let Some((table, strings)) = stream.dynamic_symbol_table()? {
        let text = |offset| {
            strings.get_raw(offset).map(|bytes| String::from_utf8_lossy(bytes).into_owned())
        };
        for entry in entries {
            if [abi::DT_NEEDED, abi::DT_SONAME, abi::DT_RPATH, abi::DT_RUNPATH]
                .contains(&entry.d_tag)
            {
                tagged.push((entry.d_tag, text(entry.d_val() as usize)?));
            }
        }
        for symbol in table {
            symbols.push((text(symbol.st_name as usize)?, symbol));
        }
    }

    let versions = stream.symbol_version_table()?;
    let mut imports = Vec::new();
    let mut exports = HashMap::new();
    for (index, (name, symbol)) in symbols.into_iter().enumerate() {
        if !symbol.is_undefined() {
            let definition =
                versions.as_ref().map(|table| table.get_definition(index)).transpose()?.flatten();
            let version =
                definition.and_then(|mut definition| definition.names.next()).transpose()?;
            exports.insert(name, version.map(str::to_owned));
        } else if symbol.st_bind() == abi::STB_GLOBAL {
            let requirement =
                versions.as_ref().map(|table| table.get_requirement(index)).transpose()?.flatten();
            imports.push(Import {
                name,
                version: requirement.map(|requirement| requirement.name.to_owned()),
            });
        }
    }

    let all =
        |wanted| tagged.iter().filter(move |(tag, _)| *tag == wanted).map(|(_, text)| text.clone());
    let runpath = all(abi::DT_RUNPATH).next();
    Ok(Object {
        path: path.to_owned(),
        architecture,
        soname: all(abi::DT_SONAME).next(),
        needed: all(abi::DT_NEEDED).collect(),
        rpath: all(abi::DT_RPATH).next().filter(|_| runpath.is_none()),
        runpath,
        imports,
        exports,
    })
}
