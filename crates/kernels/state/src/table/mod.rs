//! Lookup tables.

mod buckets;
mod dense;
mod entries;
mod resource;
mod text_file;

use dense::DenseTable;
use ff_framework::{
    BuildFn, Kernel, KernelCtx, KernelDef, NodeInfo, ResourceAddress, ResourceHandle, ShapeCtx,
    kernel, shapes,
};
use ff_tensor::{
    DType, DTypeSet, Object, PartialShape, Result, Shape, Tensor, invalid, require, status,
};
use resource::{Signature, Table};

use crate::resource::{REFERENCE, handle_kernel, held_shape};

const KEYS: DTypeSet = DTypeSet::INDEX.with(&[DType::String]);
const VALUES: DTypeSet = KEYS.with(&[DType::Bool, DType::F32, DType::F64]);
const TYPES: &[(&str, DTypeSet)] = &[("key_dtype", KEYS), ("value_dtype", VALUES)];
const TYPES_WITH_VARIANT: &[(&str, DTypeSet)] =
    &[("key_dtype", KEYS), ("value_dtype", VALUES.with(&[DType::Variant]))];
const DENSE_VALUES: DTypeSet =
    VALUES.without(&[DType::String]).with(&[DType::Resource, DType::Variant]);
const DENSE_TYPES: &[(&str, DTypeSet)] = &[("key_dtype", KEYS), ("value_dtype", DENSE_VALUES)];

const IMPORT: BuildFn = |_| kernel(|cx| table(cx)?.import(cx.input(1), cx.input(2)));
const INSERT: BuildFn = |_| kernel(|cx| table(cx)?.insert(cx.input(1), cx.input(2)));

pub const KERNELS: &[KernelDef] = &[
    KernelDef::new("AnonymousHashTable", table_shape, build_table).only(TYPES),
    KernelDef::new("AnonymousMutableDenseHashTable", shapes::scalars, dense::build)
        .only(DENSE_TYPES),
    KernelDef::new("AnonymousMutableHashTable", table_shape, build_table).only(TYPES_WITH_VARIANT),
    KernelDef::new("AnonymousMutableHashTableOfTensors", table_shape, build_table).only(TYPES),
    KernelDef::new("HashTable", REFERENCE, build_table).only(TYPES),
    KernelDef::new("HashTableV2", table_shape, build_table).only(TYPES),
    KernelDef::new("InitializeTable", shapes::unknown, |_| kernel(initialize)),
    KernelDef::new("InitializeTableFromTextFile", shapes::unknown, text_file::build),
    KernelDef::new("InitializeTableFromTextFileV2", shapes::unknown, text_file::build),
    KernelDef::new("InitializeTableV2", shapes::unknown, |_| kernel(initialize)),
    KernelDef::new("LookupTableExport", export_shape, build_export),
    KernelDef::new("LookupTableExportV2", export_shape, build_export),
    KernelDef::new("_LookupTableContents", |c| c.set_output(0, [Some(2)]), |_| kernel(contents)),
    KernelDef::new("LookupTableFind", find_shape, |_| kernel(find)),
    KernelDef::new("LookupTableFindV2", find_shape, |_| kernel(find)),
    KernelDef::new("LookupTableImport", shapes::unknown, IMPORT),
    KernelDef::new("LookupTableImportV2", shapes::unknown, IMPORT),
    KernelDef::new("LookupTableInsert", shapes::unknown, INSERT),
    KernelDef::new("LookupTableInsertV2", shapes::unknown, INSERT),
    KernelDef::new("LookupTableRemoveV2", shapes::unknown, |_| {
        kernel(|cx| table(cx)?.remove(cx.input(1)))
    }),
    KernelDef::new("LookupTableSize", shapes::scalars, |_| kernel(size)),
    KernelDef::new("LookupTableSizeV2", shapes::scalars, |_| kernel(size)),
    KernelDef::new("MutableDenseHashTable", REFERENCE, dense::build).only(DENSE_TYPES),
    KernelDef::new("MutableDenseHashTableV2", shapes::scalars, dense::build).only(DENSE_TYPES),
    KernelDef::new("MutableHashTable", REFERENCE, build_table).only(TYPES_WITH_VARIANT),
    KernelDef::new("MutableHashTableOfTensors", REFERENCE, build_table).only(TYPES),
    KernelDef::new("MutableHashTableOfTensorsV2", table_shape, build_table).only(TYPES),
    KernelDef::new("MutableHashTableV2", table_shape, build_table).only(TYPES_WITH_VARIANT),
];

/// What every kind of table does.
pub trait Lookup {
    /// Of the keys and of the values.
    fn types(&self) -> (DType, DType);
    fn len(&self) -> usize;
    fn clear(&self);
    fn find(&self, keys: &Tensor, defaults: &Tensor) -> Result<Tensor>;
    fn insert(&self, keys: &Tensor, values: &Tensor) -> Result<()>;
    fn remove(&self, keys: &Tensor) -> Result<()>;
    fn import(&self, keys: &Tensor, values: &Tensor) -> Result<()>;
    fn export(&self) -> Result<[Tensor; 2]>;

    fn expect_types(&self, keys: DType, values: DType) -> Result<()> {
        let (key_dtype, value_dtype) = self.types();
        require!(
            (keys, values) == (key_dtype, value_dtype),
            "Conflicting key/value dtypes {keys}->{values} with those of the table, \
             {key_dtype}->{value_dtype}"
        )
    }
}

pub fn behind(handle: &ResourceHandle) -> Result<&dyn Lookup> {
    match handle.get::<Table>() {
        Ok(table) => Ok(table),
        Err(error) => Ok(handle.get::<DenseTable>().map_err(|_| error)?),
    }
}

/// The handle's fact describes one value. A dense table's has none, since its keys may be vectors.
fn table_shape(c: &mut ShapeCtx) -> Result<()> {
    c.set_output(0, PartialShape::scalar())?;
    c.set_handle(
        0,
        c.attrs.get("value_dtype")?,
        c.attrs.optional("value_shape")?.unwrap_or_else(PartialShape::scalar),
    )
}

fn find_shape(c: &mut ShapeCtx) -> Result<()> {
    c.set_output(0, c.input(1).concat(&held_shape(c)))
}

fn export_shape(c: &mut ShapeCtx) -> Result<()> {
    if c.fact(0).handle.is_none() {
        return Ok(());
    }
    c.set_output(0, [None])?;
    c.set_output(1, PartialShape::from([None]).concat(&held_shape(c)))
}

fn build_table(node: &NodeInfo) -> Result<Box<dyn Kernel>> {
    let value_shape = match node.attrs.optional::<PartialShape>("value_shape")? {
        Some(shape) => {
            let vector = shape.known().filter(|shape| shape.len() == 1);
            vector.ok_or_else(|| {
                invalid!("value_shape must be that of a vector of known length, but is {shape}")
            })?
        }
        None => Shape::new(),
    };
    let key_dtype = node.attrs.get("key_dtype")?;
    let value_dtype = node.attrs.get("value_dtype")?;
    if (key_dtype, value_dtype) == (DType::I32, DType::I64) {
        return Err(status!(
            NotFound,
            "No registered '{}' OpKernel for CPU devices with key_dtype=int32, value_dtype=int64",
            node.op.name
        ));
    }
    let signature = Signature {
        key_dtype,
        value_dtype,
        value_shape,
        is_mutable: node.op.name.contains("Mutable"),
    };
    let address = ResourceAddress::of(node)?;
    let name = address.name().to_owned();
    let value_shape = signature.value_shape.clone();
    let check = move |table: &Table| {
        table.expect_types(key_dtype, value_dtype)?;
        require!(
            table.signature.value_shape == value_shape,
            "table '{name}' has values of another shape"
        )
    };
    handle_kernel(address, move || Table::new(signature.clone()), check)
}

fn table<'a>(cx: &'a KernelCtx) -> Result<&'a dyn Lookup> {
    behind(ResourceHandle::of(cx.input(0))?)
}

fn initialize(cx: &mut KernelCtx) -> Result<()> {
    Table::of(cx.input(0))?.expect_immutable()?;
    cx.input(1).dims::<1>("keys")?;
    table(cx)?.import(cx.input(1), cx.input(2))
}

fn find(cx: &mut KernelCtx) -> Result<()> {
    cx.set_output(0, table(cx)?.find(cx.input(1), cx.input(2))?)
}

fn size(cx: &mut KernelCtx) -> Result<()> {
    cx.set_output(0, Tensor::scalar(table(cx)?.len() as i64)?)
}

/// A dense table is refused, since its export holds its empty buckets too.
fn contents(cx: &mut KernelCtx) -> Result<()> {
    let table = ResourceHandle::of(cx.input(0))?.get::<Table>()?;
    cx.set_output(0, Tensor::vector(&table.export()?.map(Object::variant))?)
}

fn build_export(node: &NodeInfo) -> Result<Box<dyn Kernel>> {
    let key_dtype = node.attrs.get("Tkeys")?;
    let value_dtype = node.attrs.get("Tvalues")?;
    kernel(move |cx| {
        table(cx)?.expect_types(key_dtype, value_dtype)?;
        cx.set_outputs(table(cx)?.export()?)
    })
}
