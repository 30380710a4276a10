//! Composite tensors, such as Python's extension types, packed into one variant.

use std::sync::Arc;

use ff_framework::{Kernel, KernelDef, NodeInfo, kernel, shapes};
use ff_tensor::{DType, Dims, Object, Result, Tensor, Variant, require};

use super::{AddPlain, Nesting, add};

pub const KERNELS: &[KernelDef] = &[
    KernelDef::new("CompositeTensorVariantFromComponents", shapes::scalars, build_pack),
    KernelDef::new("CompositeTensorVariantToComponents", shapes::unknown, build_unpack),
];

#[derive(Clone)]
pub struct Composite {
    /// The number of the class of its type spec.
    pub class: u8,
    pub metadata: Arc<[u8]>,
    pub components: Vec<Tensor>,
    pub nesting: Nesting,
}

impl Composite {
    fn new(metadata: Arc<[u8]>, components: &[Tensor]) -> Result<Composite> {
        let mut nesting = Nesting::default();
        components.iter().try_for_each(|component| nesting.include(component))?;
        let class = class_of(&metadata)?;
        Ok(Composite { class, metadata, components: components.to_vec(), nesting })
    }

    pub(super) fn add(&mut self, term: &Composite, plain: AddPlain) -> Result<()> {
        let is_alike = self.class == term.class && self.components.len() == term.components.len();
        require!(is_alike, "Trying to add composite tensors of different types")?;
        for (total, term) in self.components.iter_mut().zip(&term.components) {
            self.nesting.include(term)?;
            *total = add(std::mem::take(total), term, plain)?;
        }
        Ok(())
    }
}

impl Variant for Composite {
    const TYPE_NAME: &'static str = "CompositeTensorVariant";

    fn encode(&self) -> Result<(Vec<u8>, Vec<Tensor>)> {
        Ok((self.metadata.to_vec(), self.components.clone()))
    }

    fn decode(metadata: &[u8], tensors: &[Tensor]) -> Result<Composite> {
        Composite::new(metadata.into(), tensors)
    }
}

/// The metadata is a message whose one field is a type spec, whose first field is its class, unless
/// that is 0.
fn class_of(metadata: &[u8]) -> Result<u8> {
    require!(
        matches!(metadata, [] | [0x0a, _, ..]),
        "Error parsing metadata: {}",
        metadata.escape_ascii()
    )?;
    let mut spec = metadata.iter().skip(1).skip_while(|&&length| length >= 0x80).skip(1);
    Ok(spec.next().filter(|&&tag| tag == 0x08).and(spec.next()).map_or(0, |&class| class))
}

fn build_pack(node: &NodeInfo) -> Result<Box<dyn Kernel>> {
    let metadata = Arc::<[u8]>::from(node.attrs.get::<&[u8]>("metadata")?);
    class_of(&metadata)?;
    kernel(move |cx| {
        let composite = Composite::new(metadata.clone(), cx.inputs())?;
        cx.set_output(0, Tensor::scalar(Object::variant(composite))?)
    })
}

/// As in TensorFlow, only the class and the types of the components are held against the op's
/// attributes.
fn build_unpack(node: &NodeInfo) -> Result<Box<dyn Kernel>> {
    let wanted: Vec<DType> = node.attrs.get("Tcomponents")?;
    let wanted_class = class_of(node.attrs.get("metadata")?)?;
    kernel(move |cx| {
        let Composite { class, components, .. } =
            cx.input(0).item::<Object>()?.decoded::<Composite>()?.clone();
        require!(
            class == wanted_class,
            "Expected a type spec of class {wanted_class}, but got one of class {class}"
        )?;
        let dtypes: Vec<_> = components.iter().map(Tensor::dtype).collect();
        require!(
            dtypes == wanted,
            "the encoded value has the components {}, not {}",
            Dims(&dtypes),
            Dims(&wanted)
        )?;
        cx.set_outputs(components)
    })
}
