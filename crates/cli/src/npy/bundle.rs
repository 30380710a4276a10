use std::io::{Cursor, Read};

use ferroflow::Result;

use crate::archive::entries::{damaged, visit_zip};

/// The names of the arrays in a .npz file, and their .npy files.
pub fn unbundle(file: &[u8]) -> Result<Vec<(String, Vec<u8>)>> {
    let mut arrays = Vec::new();
    let visit = &mut |name: &str, contents: &mut dyn Read| {
        if let Some(name) = name.strip_suffix(".npy") {
            let mut bytes = Vec::new();
            contents.read_to_end(&mut bytes).map_err(damaged)?;
            arrays.push((name.into(), bytes));
        }
        Ok(())
    };
    visit_zip(Cursor::new(file), file.len() as u64, visit).map(|()| arrays)
}
