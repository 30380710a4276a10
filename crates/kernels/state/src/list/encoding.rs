//! The serialised form of a list. Its tensors are the items that are set. Its metadata has varints
//! for how many are not, their positions, the type and the most items allowed; then the shape.

use ff_framework::wire;
use ff_proto::varint;
use ff_tensor::{Result, Tensor, Variant, invalid, require};

use super::value::TensorList;

impl Variant for TensorList {
    const TYPE_NAME: &'static str = "tensorflow::TensorList";

    fn encode(&self) -> Result<(Vec<u8>, Vec<Tensor>)> {
        let unset = || (0..self.items.len()).filter(|&position| self.items[position].is_none());
        let settings = [self.dtype as usize, self.max_len.unwrap_or(usize::MAX)];
        let mut metadata = Vec::new();
        for number in [unset().count()].into_iter().chain(unset()).chain(settings) {
            varint::put(&mut metadata, number as u64);
        }
        metadata.extend(wire::encode(&wire::shape_to_proto(&self.element_shape), "a shape")?);
        Ok((metadata, self.items.iter().flatten().cloned().collect()))
    }

    fn decode(mut metadata: &[u8], tensors: &[Tensor]) -> Result<TensorList> {
        let mut number =
            || varint::take(&mut metadata).ok_or_else(|| invalid!("its metadata is cut short"));
        let unset = (0..number()?).map(|_| number()).collect::<Result<Vec<_>>>()?;
        let dtype = wire::dtype_from_proto((number()? as i32).into())?;
        let max_len = usize::try_from(number()? as i32).ok();
        let shape = wire::shape_from_proto(&wire::decode(metadata, "element shape")?)?;
        let len = unset.len() + tensors.len();
        require!(
            unset.is_sorted_by(|a, b| a < b) && unset.last().is_none_or(|&last| last < len as u64),
            "the positions of its unset items are out of order, or past its end"
        )?;
        let mut list = TensorList { max_len, ..TensorList::new(dtype, shape, len)? };
        let mut unset = unset.into_iter().peekable();
        let set = (0..len).filter(|&position| unset.next_if_eq(&(position as u64)).is_none());
        set.zip(tensors).try_for_each(|(position, item)| list.set(position, item.clone()))?;
        Ok(list)
    }
}
