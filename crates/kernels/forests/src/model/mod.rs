//! A model that is ready to run.

mod features;
mod files;
mod kinds;
mod scores;
mod trees;

use ff_pool::ThreadPool;
use ff_tensor::{DType, Result, TString, Tensor, invalid, require, status, try_vec};

use self::features::{CATEGORICAL, Features, NUMERICAL, category_count, column};
use self::files::{Files, message};
use self::kinds::Source;
pub use self::scores::Scores;
use self::trees::Dialect;
use crate::batch::{Batch, Widths};
use crate::engine::Engine;
use crate::proto::{DataSpec, Header};

#[derive(Clone, Copy, Default)]
pub struct Options {
    pub gives_leaves: bool,
    pub refuses_slow_engine: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Task {
    Classification { classes: usize },
    Regression,
    Ranking,
    Uplift,
    AnomalyDetection,
}

pub struct Model {
    widths: Widths,
    engine: Engine,
    scores: Scores,
    labels: Tensor,
    gives_leaves: bool,
}

impl Model {
    pub fn load(files: Files, options: Options) -> Result<Model> {
        let header: Header = message(files, "header.pb")?;
        let spec: DataSpec = message(files, "data_spec.pb")?;
        let features = Features::new(&spec, &header.input_features)?;
        let task = task(&header, &spec)?;
        let mut source =
            Source { files, features: &features, task, needs_slow_engine: options.gives_leaves };

        // A multitasker predicts with its first model. Exports load each model by its own prefix.
        let first_model = |name: &str| files(&format!("_0{name}"));
        let mut name = header.name.clone();
        if name.as_deref() == Some(b"MULTITASKER") {
            require!(!options.gives_leaves, "a multitasker has no leaves of its own")?;
            source = Source { files: &first_model, needs_slow_engine: true, ..source };
            name = message::<Header>(source.files, "header.pb")?.name;
        }
        let (mut forest, dialect, scores) = match name.as_deref().unwrap_or_default() {
            b"GRADIENT_BOOSTED_TREES" => source.boosted_trees()?,
            b"RANDOM_FOREST" => source.random_forest()?,
            b"ISOLATION_FOREST" => source.isolation_forest()?,
            name => return Err(invalid!("unknown kind of model \"{}\"", name.escape_ascii())),
        };
        if dialect != Dialect::Slow {
            forest.impute(dialect, &features);
        } else if options.refuses_slow_engine && !options.gives_leaves {
            return Err(status!(
                Unknown,
                "none of YDF's fast engines runs this model, and allow_slow_inference is false"
            ));
        }
        let labels = labels(&header, &spec, task)?.seal()?;
        // Sets that no node tests need not be well formed.
        let sets = if forest.survey.tests_sets { features.widths.sets } else { 0 };
        Ok(Model {
            widths: Widths { sets, ..features.widths },
            engine: Engine::new(forest.trees)?,
            scores,
            labels,
            gives_leaves: options.gives_leaves,
        })
    }

    pub fn widths(&self) -> Widths {
        self.widths
    }

    /// The name of each column of the predictions.
    pub fn labels(&self) -> &Tensor {
        &self.labels
    }

    pub fn predict(&self, inputs: &[Tensor], pool: &ThreadPool) -> Result<Tensor> {
        let (batch, width) = (Batch::new(inputs, self.widths)?, self.labels.len());
        let mut out = Tensor::alloc(DType::F32, &[batch.len, width])?;
        self.engine.predict(&batch, &self.scores, out.data_mut()?, width, pool)?;
        Ok(out)
    }

    /// For each example and tree, the number of the leaf that it reaches.
    pub fn leaves(&self, inputs: &[Tensor], pool: &ThreadPool) -> Result<Tensor> {
        require!(self.gives_leaves, "the model was loaded without the output type LEAVES")?;
        let batch = Batch::new(inputs, self.widths)?;
        let mut out = Tensor::alloc(DType::I32, &[batch.len, self.engine.tree_count()])?;
        self.engine.leaves(&batch, out.data_mut()?, pool)?;
        Ok(out)
    }
}

fn task(header: &Header, spec: &DataSpec) -> Result<Task> {
    let label = |kind: i32| {
        let label = column(spec, header.label_column.unwrap_or(0))?;
        require!(label.kind == Some(kind), "the type of the label does not suit the task")?;
        Ok::<_, ff_tensor::Status>(label)
    };
    match header.task.unwrap_or(0) {
        1 => match category_count(label(CATEGORICAL)?)? as usize - 1 {
            0 => Err(invalid!("the label has no classes")),
            classes => Ok(Task::Classification { classes }),
        },
        2 => label(NUMERICAL).map(|_| Task::Regression),
        3 => label(NUMERICAL).map(|_| Task::Ranking),
        4 => label(CATEGORICAL).map(|_| Task::Uplift),
        5 => label(NUMERICAL).map(|_| Task::Uplift),
        6 => Ok(Task::AnomalyDetection),
        task => Err(invalid!("unknown task {task}")),
    }
}

/// The trees must have been read, since only they bound the number of classes by the files' size.
fn labels(header: &Header, spec: &DataSpec, task: Task) -> Result<Tensor> {
    let classes = match task {
        Task::Classification { classes: 2 } if header.outputs_probabilities == Some(false) => {
            return Tensor::vector(&[TString::new(b"logit")?]);
        }
        Task::Classification { classes } => classes,
        _ => return Tensor::vector(&[TString::new(b"")?]),
    };
    let label = &column(spec, header.label_column.unwrap_or(0))?.categorical;
    let mut words = try_vec(None, classes + 1)?;
    for word in &label.words {
        if let Some(slot) = words.get_mut(word.index.value.unwrap_or(0) as usize) {
            *slot = Some(word.text.as_deref().unwrap_or_default());
        }
    }
    let mut labels = Tensor::alloc(DType::String, &[classes])?;
    for (class, out) in (1..).zip(labels.data_mut()?) {
        *out = match words[class] {
            _ if label.is_integer == Some(true) => TString::new(class.to_string().as_bytes()),
            Some(word) => TString::new(word),
            None => TString::new(format!("NA({class})").as_bytes()),
        }?;
    }
    Ok(labels)
}
