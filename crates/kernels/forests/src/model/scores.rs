//! From the leaves that an example reaches to its prediction.
//!
//! Sums are taken in the order and the precision of the engine that TensorFlow would use, so that
//! predictions agree with it to the last bit.

/// A Poisson model's logarithm is held within this distance of zero.
const POISSON_BOUND: f32 = 19.0;

pub struct Scores {
    /// `width` for each leaf of the forest.
    pub values: Vec<f64>,
    pub width: usize,
    /// How many sums an example has: `width`, or else more than one that trees take turns among.
    pub count: usize,
    /// Each sum starts from this.
    pub start: f64,
    /// Whether each addition is rounded to single precision.
    pub is_single: bool,
    /// Each sum is divided by this,
    pub divisor: f64,
    /// and then has this added.
    pub bias: f32,
    pub link: Link,
}

#[derive(Clone, Copy)]
pub enum Link {
    Identity,
    /// Holds rounded sums of probabilities within [0, 1].
    Clamp,
    Sigmoid,
    Exp,
    Softmax,
    /// Divides each sum by their total.
    Share,
    /// The first sum counts the voters, and the others their votes.
    Votes,
    /// Compares the depth of a leaf with the one that is expected.
    Anomaly {
        expected_depth: f32,
    },
}

impl Scores {
    /// The plain sum of `width` values from each tree.
    pub fn new(values: Vec<f64>, width: usize, link: Link) -> Scores {
        Scores {
            values,
            width,
            count: width,
            start: 0.0,
            is_single: true,
            divisor: 1.0,
            bias: 0.0,
            link,
        }
    }

    /// Where an example's first sum is among those of `N` examples, and how far apart its sums
    /// are. Either way, what one tree adds to is contiguous.
    #[inline]
    pub fn place<const N: usize>(&self, lane: usize) -> (usize, usize) {
        if self.width == 1 { (lane, N) } else { (lane * self.width, 1) }
    }

    /// Adds the values of `leaves`, which are in tree number `tree`, to the sums of `N` examples.
    #[inline(always)]
    pub fn add<const N: usize>(&self, tree: usize, leaves: &[u32; N], sums: &mut [f64]) {
        if self.width == 1 {
            let mut terms = [0.0; N];
            for (term, &leaf) in terms.iter_mut().zip(leaves) {
                *term = self.values[leaf as usize];
            }
            let turn = if self.count > 1 { tree % self.count } else { 0 };
            return self.accumulate(&mut sums[turn * N..][..N], &terms);
        }
        for (sums, &leaf) in sums.chunks_exact_mut(self.width).zip(leaves) {
            self.accumulate(sums, &self.values[leaf as usize * self.width..][..self.width]);
        }
    }

    #[inline(always)]
    fn accumulate(&self, sums: &mut [f64], terms: &[f64]) {
        for (sum, term) in sums.iter_mut().zip(terms) {
            *sum = if self.is_single { f64::from((*sum + term) as f32) } else { *sum + term };
        }
    }

    /// Writes one example's prediction. `sum` gives each of its sums.
    pub fn finish(&self, sum: &dyn Fn(usize) -> f64, out: &mut [f32]) {
        let score = |index| (sum(index) / self.divisor) as f32 + self.bias;
        // A binary classifier may score only its second class.
        let is_compact = self.count < out.len();
        let scores = &mut out[usize::from(is_compact)..];
        let mut fill = |value: &dyn Fn(usize) -> f32| {
            scores.iter_mut().enumerate().for_each(|(index, score)| *score = value(index));
        };
        match self.link {
            Link::Identity => fill(&score),
            Link::Clamp => fill(&|index| score(index).clamp(0.0, 1.0)),
            Link::Sigmoid if self.is_single => fill(&|index| 1.0 / (1.0 + (-score(index)).exp())),
            Link::Sigmoid => fill(&|index| (1.0 / (1.0 + (-sum(index)).exp())) as f32),
            Link::Exp => fill(&|index| score(index).clamp(-POISSON_BOUND, POISSON_BOUND).exp()),
            Link::Softmax => {
                fill(&|index| score(index).exp());
                let scale = 1.0 / scores.iter().sum::<f32>();
                scores.iter_mut().for_each(|score| *score *= scale);
            }
            Link::Share => {
                fill(&score);
                let total: f32 = scores.iter().sum();
                scores.iter_mut().for_each(|score| *score /= total);
            }
            Link::Votes => fill(&|index| (score(index + 1) / score(0)).clamp(0.0, 1.0)),
            Link::Anomaly { expected_depth: 0.0 } => fill(&|_| 0.0),
            Link::Anomaly { expected_depth } => {
                fill(&|index| (-score(index) / expected_depth).exp2());
            }
        }
        if is_compact {
            out[0] = 1.0 - out[1];
        }
    }
}
