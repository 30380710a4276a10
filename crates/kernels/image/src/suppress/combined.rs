//! CombinedNonMaxSuppression: selects boxes for each class, then the best of all classes for each image.

use std::convert::identity;

use ff_framework::{Kernel, KernelCtx, NodeInfo, ShapeCtx};
use ff_tensor::{DType, Dims, Result, Tensor, merge_dims, require};

use super::select::{Candidate, Rectangle, Selection};
use super::{checked_iou_threshold, expect_scalar_settings, float_setting, size_setting};
use crate::floats::tabulate;

pub fn shape(c: &mut ShapeCtx) -> Result<()> {
    let ([batch, boxes, _, coordinates], [images, scores, classes]) =
        (c.input(0).expect_rank()?, c.input(1).expect_rank()?);
    let batch = merge_dims(batch, images)?;
    merge_dims(boxes, scores)?;
    merge_dims(coordinates, Some(4))?;
    expect_scalar_settings(c)?;
    let size = |input| usize::try_from(c.index(input)?).ok();
    let len = match c.attrs.get("pad_per_class")? {
        true => {
            size(3).zip(size(2)).zip(classes).map(|((total, each), classes)| total.min(each.saturating_mul(classes)))
        }
        false => size(3),
    };
    c.set_output(0, [batch, len, Some(4)])?;
    c.set_output(1, [batch, len])?;
    c.set_output(2, [batch, len])?;
    c.set_output(3, [batch])
}

pub fn build(node: &NodeInfo) -> Result<Box<dyn Kernel>> {
    Ok(Box::new(Combined { pad_per_class: node.attrs.get("pad_per_class")?, clips: node.attrs.get("clip_boxes")? }))
}

struct Combined {
    pad_per_class: bool,
    clips: bool,
}

/// The boxes and scores of a batch.
struct Proposals<'a> {
    boxes: &'a [[f32; 4]],
    scores: &'a [f32],
    batch: usize,
    count: usize,
    classes: usize,
    /// 1 if the classes share their boxes.
    variants: usize,
}

impl<'a> Proposals<'a> {
    fn new(boxes: &'a Tensor, scores: &'a Tensor) -> Result<Proposals<'a>> {
        let ([batch, count, classes], [_, _, variants, _]) = (scores.dims("scores")?, boxes.dims("boxes")?);
        require!(
            boxes.shape() == [batch, count, variants, 4] && (variants == 1 || variants == classes),
            "boxes must have the shape [{batch},{count},1 or {classes},4] to suit the scores, not {}",
            Dims(boxes.shape())
        )?;
        Ok(Proposals { boxes: boxes.data()?.as_chunks().0, scores: scores.data()?, batch, count, classes, variants })
    }

    fn corners(&self, image: usize, index: usize, class: usize) -> [f32; 4] {
        self.boxes[(image * self.count + index) * self.variants + class.min(self.variants - 1)]
    }

    fn select(&self, selection: &Selection, image: usize, class: usize) -> Result<Vec<Candidate>> {
        let scores = (0..self.count).map(|index| self.scores[(image * self.count + index) * self.classes + class]);
        // Here an overlap of NaN counts as none.
        selection.run(scores, |index| Rectangle::new(self.corners(image, index, class)), |a, b| a.overlap(b).max(0.0))
    }
}

impl Kernel for Combined {
    fn compute(&self, cx: &mut KernelCtx) -> Result<()> {
        let proposals = Proposals::new(cx.input(0), cx.input(1))?;
        let Proposals { batch, count, classes, .. } = proposals;
        let (limit, total) =
            (size_setting(cx.input(2), "max_size_per_class")?, size_setting(cx.input(3), "max_total_size")?);
        require!(limit > 0 && total > 0, "max_size_per_class and max_total_size must be positive: {limit}, {total}")?;
        let selection = Selection {
            limit,
            overlap_threshold: checked_iou_threshold(float_setting(cx.input(4), "iou_threshold")?)?,
            score_threshold: float_setting(cx.input(5), "score_threshold")?,
            sigma: 0.0,
            round: identity,
        };
        let len = if self.pad_per_class { total.min(limit.saturating_mul(classes)) } else { total };
        let mut boxes = Tensor::zeros(DType::F32, &[batch, len, 4])?;
        let mut scores = Tensor::zeros(DType::F32, &[batch, len])?;
        let mut labels = Tensor::zeros(DType::F32, &[batch, len])?;
        let mut counts = Tensor::zeros(DType::I32, &[batch])?;

        let mut by_class = tabulate(if count == 0 { 0 } else { batch * classes }, |_| Ok(Vec::new()))?;
        cx.pool().for_rows(&mut by_class, 1, 32 * count, |first, results| {
            for (job, result) in (first..).zip(results) {
                *result = proposals.select(&selection, job / classes, job % classes);
            }
        });
        for (image, by_class) in by_class.chunks(classes.max(1)).enumerate() {
            let mut best = Vec::new();
            for (class, selected) in by_class.iter().enumerate() {
                best.extend(selected.as_ref().map_err(Clone::clone)?.iter().map(|kept| (class, kept)));
            }
            best.sort_by(|(_, a), (_, b)| b.score.total_cmp(&a.score));
            best.truncate(len);
            counts.data_mut()?[image] = best.len() as i32;
            for (slot, (class, kept)) in (image * len..).zip(best) {
                let corners = proposals.corners(image, kept.index, class);
                boxes.data_mut()?.as_chunks_mut().0[slot] =
                    corners.map(|at| if self.clips { at.clamp(0.0, 1.0) } else { at });
                scores.data_mut()?[slot] = kept.score;
                labels.data_mut()?[slot] = class as f32;
            }
        }
        cx.set_outputs([boxes, scores, labels, counts])
    }
}
