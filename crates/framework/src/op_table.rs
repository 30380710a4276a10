use crate::OpDef;

pub static OPS: &[OpDef] = &[];
