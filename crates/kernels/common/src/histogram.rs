//! Histograms whose buckets grow by a tenth, away from zero in both directions.

use ff_proto::HistogramProto;

/// How many limits, from 1e-12 and growing by a tenth, are below 1e20.
const GROWING: usize = 774;

/// The upper limit of each bucket, which is not in it.
static LIMITS: [f64; 2 * GROWING + 3] = {
    let mut limits = [0.0; 2 * GROWING + 3];
    let mut limit = 1e-12;
    let mut step = 1;
    while step <= GROWING + 1 {
        assert!((limit < 1e20) == (step <= GROWING));
        let bounded = if step <= GROWING { limit } else { f64::MAX };
        limits[GROWING + 1 + step] = bounded;
        limits[GROWING + 1 - step] = -bounded;
        limit *= 1.1;
        step += 1;
    }
    limits
};

pub struct Histogram {
    /// All but the buckets.
    totals: HistogramProto,
    counts: Vec<f64>,
}

impl Default for Histogram {
    fn default() -> Histogram {
        let totals = HistogramProto { min: f64::MAX, max: f64::MIN, ..HistogramProto::default() };
        Histogram { totals, counts: vec![0.0; LIMITS.len()] }
    }
}

impl Histogram {
    pub fn add(&mut self, value: f64) {
        self.counts[LIMITS[..LIMITS.len() - 1].partition_point(|&limit| limit <= value)] += 1.0;
        let totals = &mut self.totals;
        if value < totals.min {
            totals.min = value;
        }
        if value > totals.max {
            totals.max = value;
        }
        totals.num += 1.0;
        totals.sum += value;
        totals.sum_squares += value * value;
    }

    /// A run of empty buckets is stored as its last.
    pub fn to_proto(&self) -> HistogramProto {
        let counts = &self.counts;
        let is_kept = |&index: &usize| counts[index] > 0.0 || counts.get(index + 1) != Some(&0.0);
        let (bucket_limit, bucket) =
            (0..counts.len()).filter(is_kept).map(|index| (LIMITS[index], counts[index])).unzip();
        HistogramProto { bucket_limit, bucket, ..self.totals.clone() }
    }
}
