//! Few dtypes have code of their own. The others are converted to a wider one that has, and back.

use ff_tensor::{DType, Result, status};

/// The next type that holds every value of `dtype`. Wrapping arithmetic in it narrows to the right answer.
pub fn wider(dtype: DType) -> Option<DType> {
    use DType::*;
    match dtype.storage() {
        F16 | BF16 => Some(F32),
        F32 => Some(F64),
        Bool | I8 | U8 | I16 | U16 => Some(I32),
        I32 | U32 => Some(I64),
        C64 => Some(C128),
        _ => None,
    }
}

/// The narrowest type, from `dtype` up, that `choose` has code for, and that code.
pub fn narrowest<T>(dtype: DType, choose: impl Fn(DType) -> Option<T>) -> Result<(DType, T)> {
    std::iter::successors(Some(dtype), |&dtype| wider(dtype))
        .find_map(|dtype| Some((dtype, choose(dtype)?)))
        .ok_or_else(|| status!(Unimplemented, "this kernel does not support {dtype}"))
}

/// A function from a dtype to the arm that lists it, if any. In an arm, `T` names the element type.
macro_rules! per_type {
    ($([$($type:ty),+] => $body:expr),+ $(,)?) => {
        |dtype: ff_tensor::DType| match dtype.storage() {
            $($(<$type as ff_tensor::Element>::DTYPE => {
                #[allow(dead_code)]
                type T = $type;
                Some($body)
            })+)+
            _ => None,
        }
    };
}

pub(crate) use per_type;
