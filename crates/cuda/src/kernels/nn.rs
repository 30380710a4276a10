//! Matrix products, softmax and batch normalisation.

use ff_framework::NodeInfo;
use ff_tensor::{DType, Result, Tensor, broadcast_shapes, invalid, require};
use smallvec::smallvec;

use super::elementwise::literal;
use super::types::SINGLE;
use super::view::View;
use super::{Compute, Def, def, single, widened};
use crate::blas::Product;
use crate::card::Stream;
use crate::launch::{args, narrow, source};
use crate::memory::address;

pub const DEFS: &[Def] = &[
    def("BatchMatMul", SINGLE, batch_product),
    def("BatchMatMulV2", SINGLE, batch_product),
    def("FusedBatchNormV3", SINGLE, batch_norm),
    widened("LogSoftmax", SINGLE, |_| single(|stream, inputs| softmax(stream, &inputs[0], true))),
    def("MatMul", SINGLE, product),
    widened("Softmax", SINGLE, |_| single(|stream, inputs| softmax(stream, &inputs[0], false))),
];

fn product(node: &NodeInfo) -> Result<Compute> {
    let transposed = [node.attrs.get("transpose_a")?, node.attrs.get("transpose_b")?];
    single(move |stream, inputs| {
        require!(inputs.iter().all(|input| input.rank() == 2), "not matrices")?;
        multiply(stream, inputs, transposed)
    })
}

fn batch_product(node: &NodeInfo) -> Result<Compute> {
    let transposed = [node.attrs.get("adj_x")?, node.attrs.get("adj_y")?];
    let broadcasts = node.op.name != "BatchMatMul";
    single(move |stream, inputs| {
        let batches =
            [0, 1].map(|side| inputs[side].shape().split_last_chunk::<2>().map(|(batch, _)| batch));
        require!(broadcasts || batches[0] == batches[1], "the batches differ")?;
        multiply(stream, inputs, transposed)
    })
}

fn multiply(stream: &Stream, inputs: &[Tensor], transposed: [bool; 2]) -> Result<Tensor> {
    let parts = |side: usize| -> Result<_> {
        let (batch, &[a, b]) =
            inputs[side].shape().split_last_chunk().ok_or_else(|| invalid!("not a matrix"))?;
        Ok((batch, if transposed[side] { [b, a] } else { [a, b] }))
    };
    let (left_batch, [rows, depth]) = parts(0)?;
    let (right_batch, [other_depth, columns]) = parts(1)?;
    require!(depth == other_depth, "the depths differ")?;
    let batch = broadcast_shapes(left_batch, right_batch)?;
    let shape = [&batch[..], &[rows, columns]].concat();
    ff_tensor::element_count(&shape)?;
    let count = batch.iter().product();
    let counts = [left_batch, right_batch].map(|own| own.iter().product::<usize>());
    let operand = |side: usize| {
        let x = &inputs[side];
        if counts[side] == 1 || counts[side] == count {
            return stream.resident(x);
        }
        let full = [&batch[..], &x.shape()[x.rank() - 2..]].concat();
        stream.collect(&full, View::broadcast(x, &full)?)
    };
    let shared = counts.map(|count| count == 1);
    let product =
        Product { batch: count, rows, depth, columns, transposed, shared, ..Product::default() };
    stream.multiply(product, [&operand(0)?, &operand(1)?], [None, None], inputs[0].dtype(), &shape)
}

fn softmax(stream: &Stream, x: &Tensor, is_log: bool) -> Result<Tensor> {
    let &row_len = x.shape().last().ok_or_else(|| invalid!("a scalar"))?;
    let (x, out) = (stream.resident(x)?, stream.alloc(DType::F32, x.shape())?);
    let at = [&out, &x].map(address);
    let len = narrow(row_len)?;
    let is_log = i32::from(is_log);
    // SAFETY: both tensors have that many rows of that length.
    unsafe {
        stream.launch(source!("softmax"), "", x.len() / row_len, args![at[0], at[1], len, is_log])
    }
    .map(|()| out)
}

fn batch_norm(node: &NodeInfo) -> Result<Compute> {
    let is_plain =
        node.attrs.get("data_format") == Ok("NHWC") && node.attrs.get("is_training") == Ok(false);
    require!(
        is_plain && node.attrs.get("U") == Ok(DType::F32),
        "not inference with the channels last"
    )?;
    let formula = format!("(a - d) * (b / sqrt(e + {})) + c", literal(node.attrs.get("epsilon")?));
    Ok(Box::new(move |tenant, inputs| {
        let stream = tenant.stream()?;
        let [.., channels] = inputs[0].dims::<4>("the input")?;
        require!(
            inputs[1..].iter().all(|input| input.shape() == [channels]),
            "the parameters do not suit"
        )?;
        let y = stream.map(inputs[0].dtype(), &formula, &inputs.iter().collect::<Vec<_>>())?;
        let zeros = stream.zeros(DType::F32, &[channels])?;
        let mean = stream.resident(&inputs[3])?;
        let variance = stream.resident(&inputs[4])?;
        let spare = zeros.view(0..1, &[])?;
        Ok(smallvec![y, mean, variance, zeros.clone(), zeros, spare])
    }))
}
