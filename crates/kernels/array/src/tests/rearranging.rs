//! Ops that repeat, reorder or pad.

use ff_framework::testing::{bools, scalar, strings, tensor, vector};
use ff_tensor::{Code, Complex32};

use super::{grid, ints, iota, op};

#[test]
fn repeats() {
    op("Tile").gives([iota([2, 1]), ints([2, 2])], grid([4, 2], [0, 0, 1, 1, 0, 0, 1, 1]));
    op("Tile").gives([iota([2]), ints([0])], ints([]));
    op("Tile").refuses([iota([2]), ints([-1])], "non-negative");
    op("Tile").refuses([iota([2]), vector([i64::MAX])], "too large");
    op("TileGrad").gives([iota([2, 4]), ints([2, 2])], grid([1, 2], [12, 16]));
    op("BroadcastTo").gives(
        [strings([2, 1], ["a", "b"]), ints([1, 2, 2])],
        strings([1, 2, 2], ["a", "a", "b", "b"]),
    );
    op("BroadcastTo").refuses([iota([2]), ints([2, 0])], "Unable to broadcast");
    op("BroadcastTo").refuses([iota([1, 2]), ints([2])], "Unable to broadcast");
}

#[test]
fn transposes() {
    op("Transpose").gives([iota([2, 3]), ints([-1, 0])], grid([3, 2], [0, 3, 1, 4, 2, 5]));
    op("Transpose").refuses([iota([2, 3]), ints([0, 0])], "not a permutation");
    op("Transpose").refuses([iota([2, 3]), ints([0])], "length 2");
    op("ConjugateTranspose").gives(
        [tensor([1, 1], [Complex32::I]), ints([1, 0])],
        tensor([1, 1], [Complex32::new(0.0, -1.0)]),
    );
}

#[test]
fn reversals() {
    op("Reverse").gives([iota([2, 2]), bools([2], [true, false])], grid([2, 2], [2, 3, 0, 1]));
    op("ReverseV2").gives([iota([2, 2]), ints([0, -1])], grid([2, 2], [3, 2, 1, 0]));
    op("ReverseV2").refuses([iota([2, 2]), ints([1, -1])], "more than once");
    let sequences = op("ReverseSequence").attr("seq_dim", 0).attr("batch_dim", 1);
    sequences.gives([iota([3, 2]), ints([2, 3])], grid([3, 2], [2, 5, 0, 3, 4, 1]));
    sequences.refuses([iota([3, 2]), ints([2, 4])], "a length of 4");
    op("Roll").gives(
        [iota([2, 3]), ints([1, 3, -8]), ints([1, 0, -1])],
        grid([2, 3], [4, 5, 3, 1, 2, 0]),
    );
    op("Roll").refuses([iota([2]), scalar(1), scalar(1)], "axis 1");
}

#[test]
fn pads() {
    let pair = |before, after| grid([1, 2], [before, after]);
    op("Pad").gives(
        [grid([1, 2], [7, 8]), grid([2, 2], [1, 0, 0, 1])],
        grid([2, 3], [0, 0, 0, 7, 8, 0]),
    );
    op("PadV2").gives(
        [strings([1], ["a"]), pair(1, 1), strings([], ["-"])],
        strings([3], ["-", "a", "-"]),
    );
    op("PadV2").gives([ints([]), pair(1, 1), scalar(5)], ints([5, 5]));
    op("Pad").refuses([iota([2]), pair(-1, 0)], "non-negative");
    op("Pad").refuses([iota([2, 2]), pair(1, 0)], "shape [2,2]");

    let reflect = op("MirrorPad").attr("mode", "REFLECT");
    let symmetric = op("MirrorPad").attr("mode", "SYMMETRIC");
    reflect.gives([iota([3]), pair(2, 1)], ints([2, 1, 0, 1, 2, 1]));
    symmetric.gives(
        [iota([2, 2]), grid([2, 2], [0, 1, 1, 0])],
        grid([3, 3], [0, 0, 1, 2, 2, 3, 2, 2, 3]),
    );
    reflect.refuses([iota([2]), pair(2, 0)], "too large to mirror");
    op("MirrorPadGrad").attr("mode", "REFLECT").gives([iota([6]), pair(2, 1)], ints([2, 9, 4]));
    op("MirrorPadGrad").attr("mode", "SYMMETRIC").refuses([iota([2]), pair(1, 1)], "leave nothing");
}

#[test]
fn blocks_and_depth() {
    let deep = || grid([1, 1, 2, 4], [0, 1, 4, 5, 2, 3, 6, 7]);
    let to_depth = op("SpaceToDepth").attr("block_size", 2);
    let to_space = op("DepthToSpace").attr("block_size", 2);
    to_depth.gives([iota([1, 2, 4, 1])], deep());
    to_space.gives([deep()], iota([1, 2, 4, 1]));
    to_depth.refuses([iota([1, 3, 2, 1])], "not divisible by 2");
}

#[test]
fn blocks_and_depth_with_channels_first() {
    let trade = |name, format: &str| op(name).attr("block_size", 2).attr("data_format", format);
    let deep = || grid([1, 8, 1, 2], [0, 2, 8, 10, 1, 3, 9, 11, 4, 6, 12, 14, 5, 7, 13, 15]);
    trade("SpaceToDepth", "NCHW").gives([iota([1, 2, 2, 4])], deep());
    trade("DepthToSpace", "NCHW").gives([deep()], iota([1, 2, 2, 4]));
    trade("DepthToSpace", "NCHW").refuses([iota([1, 6, 1, 4])], "not divisible by 4");
    trade("SpaceToDepth", "NCHW_VECT_C").gives([iota([1, 1, 2, 2, 4])], iota([1, 4, 1, 1, 4]));
    trade("DepthToSpace", "NCHW_VECT_C").gives([iota([1, 4, 1, 1, 4])], iota([1, 1, 2, 2, 4]));
}

#[test]
fn blocks_and_batch() {
    let batched = || grid([4, 2], [0, 1, 0, 4, 0, 2, 3, 5]);
    let margins = || grid([1, 2], [1, 0]);
    op("SpaceToBatchND").gives([iota([2, 3]), ints([2]), margins()], batched());
    op("BatchToSpaceND").gives([batched(), ints([2]), margins()], iota([2, 3]));
    op("SpaceToBatchND").refuses([iota([2, 3]), ints([0]), margins()], "positive");
    op("BatchToSpaceND").refuses([batched(), ints([2]), grid([1, 2], [5, 0])], "cannot remove 5");

    let batched = || grid([4, 1, 2, 1], [0, 2, 1, 3, 4, 6, 5, 7]);
    let none = || grid([2, 2], [0; 4]);
    op("SpaceToBatch").attr("block_size", 2).gives([iota([1, 2, 4, 1]), none()], batched());
    op("BatchToSpace").attr("block_size", 2).gives([batched(), none()], iota([1, 2, 4, 1]));
}

#[test]
fn patches() {
    let image = op("ExtractImagePatches")
        .attr("ksizes", [1, 2, 2, 1])
        .attr("rates", [1; 4])
        .attr("strides", [1; 4]);
    let valid = image.attr("padding", "VALID");
    let same = image.attr("padding", "SAME");
    valid.attr("rates", [1, 2, 2, 1]).gives([iota([1, 3, 3, 1])], grid([1, 1, 1, 4], [0, 2, 6, 8]));
    same.attr("strides", [1, 2, 2, 1])
        .gives([iota([1, 2, 3, 1])], grid([1, 1, 2, 4], [0, 1, 3, 4, 2, 0, 5, 0]));
    valid.attr("strides", [2, 1, 1, 1]).fails(
        [iota([1, 3, 3, 1])],
        Code::Unimplemented,
        "across space",
    );
    let volume = op("ExtractVolumePatches").attr("ksizes", [1, 2, 1, 1, 1]).attr("strides", [1; 5]);
    volume
        .attr("padding", "VALID")
        .gives([iota([1, 2, 1, 2, 1])], grid([1, 1, 1, 2, 2], [0, 2, 1, 3]));
}
