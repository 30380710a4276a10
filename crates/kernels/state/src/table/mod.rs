//! Lookup tables.

mod entries;
mod resource;
mod text_file;

use ff_framework::{Kernel, KernelCtx, KernelDef, NodeInfo, ShapeCtx, kernel, shapes};
use ff_tensor::{DType, DTypeSet, Dims, PartialShape, Result, Shape, Tensor, invalid, require};

use crate::resource::{handle_kernel, held_shape};
use resource::Signature;
pub use resource::Table;

const KEYS: DTypeSet = DTypeSet::INDEX.with(&[DType::String]);
const VALUES: DTypeSet = KEYS.with(&[DType::Bool, DType::F32, DType::F64]);
const TYPES: &[(&str, DTypeSet)] = &[("key_dtype", KEYS), ("value_dtype", VALUES)];
const TYPES_WITH_VARIANT: &[(&str, DTypeSet)] = &[("key_dtype", KEYS), ("value_dtype", VALUES.with(&[DType::Variant]))];

pub const KERNELS: &[KernelDef] = &[
    KernelDef::new("AnonymousHashTable", table_shape, build_table).only(TYPES),
    KernelDef::new("AnonymousMutableHashTable", table_shape, build_table).only(TYPES_WITH_VARIANT),
    KernelDef::new("AnonymousMutableHashTableOfTensors", table_shape, build_table).only(TYPES),
    KernelDef::new("HashTableV2", table_shape, build_table).only(TYPES),
    KernelDef::new("InitializeTableFromTextFileV2", shapes::unknown, text_file::build),
    KernelDef::new("InitializeTableV2", shapes::unknown, |_| kernel(initialize)),
    KernelDef::new("LookupTableExportV2", export_shape, build_export),
    KernelDef::new("LookupTableFindV2", find_shape, |_| kernel(find)),
    KernelDef::new("LookupTableImportV2", shapes::unknown, |_| {
        kernel(|cx| table(cx)?.import(cx.input(1), cx.input(2)))
    }),
    KernelDef::new("LookupTableInsertV2", shapes::unknown, |_| {
        kernel(|cx| table(cx)?.insert(cx.input(1), cx.input(2)))
    }),
    KernelDef::new("LookupTableRemoveV2", shapes::unknown, |_| kernel(|cx| table(cx)?.remove(cx.input(1)))),
    KernelDef::new("LookupTableSizeV2", shapes::scalars, |_| kernel(size)),
    KernelDef::new("MutableHashTableOfTensorsV2", table_shape, build_table).only(TYPES),
    KernelDef::new("MutableHashTableV2", table_shape, build_table).only(TYPES_WITH_VARIANT),
];

/// The handle's fact describes one value.
fn table_shape(c: &mut ShapeCtx) -> Result<()> {
    c.set_output(0, PartialShape::scalar())?;
    c.set_handle(0, c.attrs.get("value_dtype")?, c.attrs.optional("value_shape")?.unwrap_or_else(PartialShape::scalar))
}

fn find_shape(c: &mut ShapeCtx) -> Result<()> {
    c.set_output(0, c.input(1).concat(&held_shape(c)))
}

fn export_shape(c: &mut ShapeCtx) -> Result<()> {
    c.set_output(0, [None])?;
    c.set_output(1, PartialShape::from([None]).concat(&held_shape(c)))
}

/// A table without a name belongs to its node, whose kernel each plan builds anew. An anonymous one is new every run.
fn build_table(node: &NodeInfo) -> Result<Box<dyn Kernel>> {
    let value_shape = match node.attrs.optional::<PartialShape>("value_shape")? {
        Some(shape) => {
            let vector = shape.known().filter(|shape| shape.len() == 1);
            vector.ok_or_else(|| invalid!("value_shape must be that of a vector of known length, but is {shape}"))?
        }
        None => Shape::new(),
    };
    let (key_dtype, value_dtype) = (node.attrs.get("key_dtype")?, node.attrs.get("value_dtype")?);
    let signature = Signature { key_dtype, value_dtype, value_shape, is_mutable: node.op.name.contains("Mutable") };
    let name = match node.attrs.optional("shared_name")? {
        None => {
            return kernel(move |cx| {
                cx.set_output(0, cx.env.device.resources().anonymous(Table::new(signature.clone()))?)
            });
        }
        Some("") if node.attrs.get("use_node_name_sharing")? => node.name.to_owned(),
        Some("") => format!("_{}/{key_dtype}/{value_dtype}/{}", node.name, Dims(&signature.value_shape)),
        Some(shared) => shared.to_owned(),
    };
    let container: String = node.attrs.get("container")?;
    handle_kernel(move |resources| {
        let handle = resources.named(&container, &name, || Table::new(signature.clone()))?;
        let table = Table::of(&handle)?;
        table.expect_types(key_dtype, value_dtype)?;
        require!(table.signature.value_shape == signature.value_shape, "table '{name}' has values of another shape")?;
        Ok(handle)
    })
}

fn table<'a>(cx: &'a KernelCtx) -> Result<&'a Table> {
    Table::of(cx.input(0))
}

fn initialize(cx: &mut KernelCtx) -> Result<()> {
    table(cx)?.expect_immutable()?;
    cx.input(1).dims::<1>("keys")?;
    table(cx)?.import(cx.input(1), cx.input(2))
}

fn find(cx: &mut KernelCtx) -> Result<()> {
    cx.set_output(0, table(cx)?.find(cx.input(1), cx.input(2))?)
}

fn size(cx: &mut KernelCtx) -> Result<()> {
    cx.set_output(0, Tensor::scalar(table(cx)?.len() as i64)?)
}

fn build_export(node: &NodeInfo) -> Result<Box<dyn Kernel>> {
    let (key_dtype, value_dtype) = (node.attrs.get("Tkeys")?, node.attrs.get("Tvalues")?);
    kernel(move |cx| {
        table(cx)?.expect_types(key_dtype, value_dtype)?;
        cx.set_outputs(table(cx)?.export()?)
    })
}
