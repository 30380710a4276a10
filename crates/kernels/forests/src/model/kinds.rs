//! What the leaves mean in each kind of forest, and which of YDF's engines would run it.

use ff_kernels_common::Grow;
use ff_tensor::{Result, invalid, require, try_collect};

use super::Task;
use super::features::Features;
use super::files::{Files, NodeReader, message};
use super::scores::{Link, Scores};
use super::trees::{self, Dialect, Forest};
use crate::proto::{BoostedHeader, IsolationHeader, Node, RandomHeader};

const BINOMIAL: i32 = 1;
const SQUARED_ERROR: i32 = 2;
const MULTINOMIAL: i32 = 3;
const LAMBDA_MART_NDCG5: i32 = 4;
const XE_NDCG: i32 = 5;
const FOCAL: i32 = 6;
const POISSON: i32 = 7;
const ABSOLUTE_ERROR: i32 = 8;
const LAMBDA_MART_NDCG: i32 = 9;

const QUICK_SCORER_LEAVES: usize = 64;

pub struct Source<'a> {
    pub files: Files<'a>,
    pub features: &'a Features<'a>,
    pub task: Task,
    pub needs_slow_engine: bool,
}

pub type Loaded = (Forest, Dialect, Scores);

impl Source<'_> {
    fn forest(
        &self,
        (shards, count, format): (Option<i32>, Option<i64>, &Option<Vec<u8>>),
        on_leaf: &mut dyn FnMut(&Node, usize) -> Result<()>,
    ) -> Result<Forest> {
        let mut nodes = NodeReader::new(self.files, shards.unwrap_or(0), format.as_deref())?;
        trees::read(&mut nodes, count.unwrap_or(0), self.features, on_leaf)
    }

    fn dialect(&self, forest: &Forest, has_fast_engine: bool) -> Dialect {
        let is_slow = self.needs_slow_engine || forest.survey.departs_from_mode;
        if has_fast_engine && !is_slow { Dialect::Fast } else { Dialect::Slow }
    }

    pub fn boosted_trees(&self) -> Result<Loaded> {
        let header: BoostedHeader = message(self.files, "gradient_boosted_trees_header.pb")?;
        let mut values = Vec::new();
        let layout = (header.shards, header.trees, &header.node_format);
        let forest = self.forest(layout, &mut |leaf, _| values.try_push(regression(leaf)?))?;

        let loss = header.loss.unwrap_or(0);
        let is_simple = forest.survey.most_leaves <= QUICK_SCORER_LEAVES
            && !forest.survey.has_oblique_or_missing_test;
        let (outputs, link, has_fast_engine) = match (self.task, loss) {
            (Task::Classification { classes: 2 }, BINOMIAL | FOCAL) => (1, Link::Sigmoid, true),
            (Task::Classification { classes }, MULTINOMIAL) => {
                (classes, Link::Softmax, classes != 2)
            }
            (Task::Regression, SQUARED_ERROR | ABSOLUTE_ERROR) => (1, Link::Identity, true),
            (Task::Regression, POISSON) => (1, Link::Exp, true),
            (Task::Ranking, LAMBDA_MART_NDCG | LAMBDA_MART_NDCG5) => (1, Link::Identity, true),
            (Task::Ranking, XE_NDCG) => (1, Link::Identity, is_simple),
            (Task::Ranking, SQUARED_ERROR | ABSOLUTE_ERROR) => (1, Link::Identity, false),
            (task, _) => return Err(invalid!("boosted trees with loss {loss} cannot do {task:?}")),
        };
        let (initial, turns) = (&header.initial_predictions, header.trees_per_iteration);
        require!(
            initial.len() == outputs
                && turns.unwrap_or(1) as usize == outputs
                && forest.trees.len().is_multiple_of(outputs),
            "{} trees, {} to an iteration, and {} initial values cannot give {outputs} scores",
            forest.trees.len(),
            turns.unwrap_or(1),
            initial.len()
        )?;
        let dialect = match self.dialect(&forest, has_fast_engine) {
            Dialect::Fast if is_simple && loss != MULTINOMIAL => Dialect::QuickScorer,
            dialect => dialect,
        };
        // The engines disagree on `outputs_logits`, and some ignore it.
        let link = match (link, dialect) {
            _ if header.outputs_logits != Some(true) => link,
            (Link::Softmax, Dialect::Slow) => Link::Share,
            (Link::Sigmoid, Dialect::Fast) | (Link::Exp, Dialect::Fast | Dialect::Slow) => link,
            _ => Link::Identity,
        };
        let mut scores = Scores::new(values, 1, link);
        match dialect {
            // No engine uses the initial predictions of a multinomial model.
            _ if loss == MULTINOMIAL => scores.count = outputs,
            Dialect::Fast => scores.bias = initial[0],
            _ => {
                scores.start = initial[0].into();
                scores.is_single = dialect == Dialect::QuickScorer;
            }
        }
        Ok((forest, dialect, scores))
    }

    /// A CART model is a random forest of one tree.
    pub fn random_forest(&self) -> Result<Loaded> {
        let header: RandomHeader = message(self.files, "random_forest_header.pb")?;
        let (mut values, mut has_fast_engine) = (Vec::new(), true);
        let layout = (header.shards, header.trees, &header.node_format);
        let forest = self.forest(layout, &mut |leaf, _| match self.task {
            Task::Classification { classes } => {
                let winner_takes_all = header.winner_takes_all.unwrap_or(true);
                has_fast_engine &= !winner_takes_all || leaf.classifier.winner.unwrap_or(0) != 0;
                push_votes(&mut values, leaf, classes, winner_takes_all)
            }
            Task::Regression => values.try_push(regression(leaf)?),
            // The op has room for the effect of only one treatment.
            Task::Uplift => match leaf.uplift.effects.first() {
                Some(&effect) => values.try_push(effect.into()),
                None => Err(invalid!("a leaf has no treatment effect")),
            },
            task => Err(invalid!("a random forest cannot do {task:?}")),
        })?;
        require!(!forest.trees.is_empty(), "the random forest has no trees")?;
        let (count, dialect) = (forest.trees.len(), self.dialect(&forest, has_fast_engine));
        let Task::Classification { classes } = self.task else {
            let mut scores = mean(values, count, dialect, Link::Identity);
            scores.is_single = dialect != Dialect::Slow || self.task == Task::Uplift;
            return Ok((forest, dialect, scores));
        };
        let row = classes + 1;
        if dialect == Dialect::Slow {
            for votes in values.chunks_exact_mut(row) {
                let total = votes[0];
                for vote in votes {
                    *vote = if total == 0.0 { 0.0 } else { *vote / total };
                }
            }
            return Ok((forest, dialect, Scores::new(values, row, Link::Votes)));
        }
        let width = if classes == 2 { 1 } else { classes };
        let shares = try_collect((0..values.len() / row * width).map(|at| {
            let votes = &values[at / width * row..][..row];
            Ok(f64::from((votes[row - width + at % width] / (votes[0] * count as f64)) as f32))
        }))?;
        Ok((forest, dialect, Scores::new(shares, width, Link::Clamp)))
    }

    pub fn isolation_forest(&self) -> Result<Loaded> {
        let task = self.task;
        require!(task == Task::AnomalyDetection, "an isolation forest cannot do {task:?}")?;
        let header: IsolationHeader = message(self.files, "isolation_forest_header.pb")?;
        let mut depths = Vec::new();
        let layout = (header.shards, header.trees, &header.node_format);
        let forest = self.forest(layout, &mut |leaf, depth| {
            let examples = leaf.isolated_examples.as_option();
            let examples = examples.ok_or_else(|| invalid!("a leaf has no count of examples"))?;
            depths.try_push((depth as f32 + expected_depth(examples.value)).into())
        })?;
        require!(!forest.trees.is_empty(), "the isolation forest has no trees")?;
        let dialect = self.dialect(&forest, true);
        let link = Link::Anomaly { expected_depth: expected_depth(header.examples_per_tree) };
        let scores = mean(depths, forest.trees.len(), dialect, link);
        Ok((forest, dialect, scores))
    }
}

fn regression(leaf: &Node) -> Result<f64> {
    let regressor = leaf.regressor.as_option().ok_or_else(|| invalid!("a leaf has no value"))?;
    Ok(regressor.value.unwrap_or(0.0).into())
}

/// Appends a leaf's total of votes, then its votes for each class.
fn push_votes(values: &mut Vec<f64>, leaf: &Node, classes: usize, is_one: bool) -> Result<()> {
    let (winner, given) = (leaf.classifier.winner.unwrap_or(0), &leaf.classifier.distribution);
    require!(
        given.counts.len() == classes + 1 && (winner as usize) <= classes,
        "a leaf has {} counts and the winner {winner}, but there are {classes} classes",
        given.counts.len()
    )?;
    values.try_reserve(classes + 1)?;
    if is_one {
        values.extend((0..=classes).map(|class| f64::from(class == 0 || class == winner as usize)));
    } else {
        values.push(given.sum.unwrap_or(0.0));
        values.extend(&given.counts[1..]);
    }
    Ok(())
}

/// The mean over `count` trees. The fast engines divide before they add.
fn mean(values: Vec<f64>, count: usize, dialect: Dialect, link: Link) -> Scores {
    let mut scores = Scores::new(values, 1, link);
    if dialect == Dialect::Slow {
        scores.divisor = count as f64;
    } else {
        scores.values.iter_mut().for_each(|value| *value = (*value as f32 / count as f32).into());
    }
    scores
}

/// The mean depth of a leaf in a random binary search tree of so many examples.
fn expected_depth(examples: Option<i64>) -> f32 {
    const EULER_GAMMA: f32 = 0.577_215_7;
    match examples.unwrap_or(0) {
        ..2 => 0.0,
        2 => 1.0,
        examples => {
            let n = examples as f32;
            2.0 * ((n - 1.0).ln() + EULER_GAMMA) - 2.0 * (n - 1.0) / n
        }
    }
}
