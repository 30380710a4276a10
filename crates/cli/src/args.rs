//! The command line.

use std::ffi::OsString;
use std::num::NonZero;
use std::path::PathBuf;
use std::time::Duration;

use clap::{Parser, Subcommand, value_parser};
use clap_complete::Shell;

use crate::input::Range;

/// Look inside TensorFlow models, run them, and time them.
#[derive(Parser)]
#[command(
    name = "ferroflow",
    version,
    after_help = "Examples:
  ferroflow inspect my_model
  ferroflow run my_model --input cat.jpg --range 0,1 --labels labels.txt"
)]
pub struct Args {
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Subcommand)]
pub enum Command {
    /// List a model's tags, signatures and tensors, and any ops that ferroflow lacks
    #[command(after_help = "Examples:
  ferroflow inspect my_model
  ferroflow inspect frozen.pb
  ferroflow inspect model.tar.gz --check
  ferroflow inspect my_model --json | jq '.graphs[0].signatures'")]
    Inspect(InspectArgs),

    /// Run a model on images, sounds, text or arrays, and summarise or save its outputs
    #[command(after_help = "Examples:
  ferroflow run my_model --input cat.jpg --range -1,1 --labels labels.txt --top 5
  ferroflow run my_model -i 'text=A fine film' -i training=false
  ferroflow run model.zip --input inputs.npz
  ferroflow run my_model --signature encode -i ids=ids.npy -i mask=mask.npy --output-dir results
  ferroflow run frozen.pb --input input:0=cat.npy --fetch prob:0 --json")]
    Run(RunArgs),

    /// Measure a model's latency, throughput, cold start and peak memory
    #[command(after_help = "Examples:
  ferroflow bench my_model
  ferroflow bench my_model --shape image=32,224,224,3 --threads 4
  ferroflow bench my_model --input cat.npy --callers 8 --seconds 10 --json")]
    Bench(BenchArgs),

    /// Show the steps that a model runs after optimisation, and the time and speed of each
    #[command(after_help = "Examples:
  ferroflow explain my_model
  ferroflow explain my_model --shape ids=1,128 --trace run.json")]
    Explain(ExplainArgs),

    /// Be a worker of a TensorFlow cluster, until interrupted or terminated
    #[command(after_help = crate::serve::AFTER_HELP)]
    Serve(crate::serve::ServeArgs),

    /// Run a model on ferroflow and on another libtensorflow, and compare their results, speed and
    /// memory
    #[command(after_help = "Examples:
  ferroflow compare my_model --with /usr/local/lib/libtensorflow.so.2
  ferroflow compare my_model --with /opt/tensorflow --input cat.npy --threads 4 --json")]
    Compare(CompareArgs),

    /// Tell which libtensorflow a program would load, whether ferroflow can replace it, and how
    #[command(after_help = "Examples:
  ferroflow doctor ./server
  ferroflow doctor node_modules/@tensorflow/tfjs-node/lib/napi-v8/tfjs_binding.node")]
    Doctor(DoctorArgs),

    /// Print the path of the library that is installed with this command, or of its folders
    #[command(after_help = "Examples:
  ferroflow where
  LD_LIBRARY_PATH=$(ferroflow where --lib-dir) ./server")]
    Where(WhereArgs),

    /// Print a script that completes this command in a shell
    #[command(after_help = "Examples:
  ferroflow completions fish > ~/.config/fish/completions/ferroflow.fish")]
    Completions {
        /// The shell to complete in
        shell: Shell,
    },

    /// Write the manual pages
    #[command(after_help = "Examples:
  ferroflow manual ~/.local/share/man/man1")]
    Manual {
        /// Where to write them
        dir: PathBuf,
    },
}

#[derive(clap::Args)]
pub struct InspectArgs {
    /// A SavedModel directory or its saved_model.pb, a frozen GraphDef (binary or text), or a .zip
    /// or .tar.gz of either
    pub model: PathBuf,

    /// Fail if ferroflow lacks any op of the model, or cannot import its graph
    #[arg(long)]
    pub check: bool,

    /// Print JSON
    #[arg(long)]
    pub json: bool,
}

/// A model, and the call to make.
#[derive(clap::Args)]
pub struct CallArgs {
    /// A SavedModel directory or its saved_model.pb, a frozen GraphDef (binary or text), or a .zip
    /// or .tar.gz of either
    pub model: PathBuf,

    /// Feed an input of the signature, or any tensor, from a file or a literal. May be repeated
    ///
    /// VALUE is a .npy, .npz or JSON file, an image, a WAV file, or a literal such as false, 0.5 or
    /// [1,2]. An input of strings takes the lines of a .txt file, the bytes of any other file, or
    /// the words themselves. To choose, write bytes:FILE, lines:FILE, json:FILE or text:WORDS. The
    /// file - is standard input.
    ///
    /// NAME= is optional for a sole input, and for a .npz file or a JSON object that names them.
    #[arg(short, long = "input", value_name = "NAME=VALUE", allow_negative_numbers = true)]
    pub inputs: Vec<OsString>,

    /// The values that the model wants for an image's black and white, such as 0,1 or -1,1 or
    /// 0,255; or torch or caffe, for ImageNet's statistics. An input of floats needs it
    #[arg(long, value_name = "LOW,HIGH", allow_hyphen_values = true)]
    pub range: Option<Range>,

    /// The shape of an input, where the model leaves it open, such as ids=8,128 [default: that of
    /// its file; 1 for each open size of an input that is made up]
    #[arg(long = "shape", value_name = "NAME=N,...")]
    pub shapes: Vec<String>,

    /// The signature to call [default: serving_default, or the only one]
    #[arg(short, long, value_name = "NAME")]
    pub signature: Option<String>,

    /// The tags of the graph to load [default: serve, or those of the only graph]
    #[arg(long, value_name = "TAG,...", value_delimiter = ',')]
    pub tags: Option<Vec<String>>,

    /// Compute this output or tensor, in place of all the outputs that `inspect` lists. May be
    /// repeated
    #[arg(short, long = "fetch", value_name = "NAME")]
    pub fetches: Vec<String>,

    /// How many threads to compute on [default: one for each core]
    #[arg(short, long, value_name = "N", value_parser = value_parser!(u16).range(1..=1024))]
    pub threads: Option<u16>,

    /// How to compute products of float32 [default: FERROFLOW_PRECISION, or else full]
    #[arg(long, value_enum, ignore_case = true)]
    pub precision: Option<Precision>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Precision {
    /// In the model's own types
    Full,
    /// In the fastest arithmetic that this CPU has, with about three digits in each layer
    Fast,
}

#[derive(clap::Args)]
pub struct RunArgs {
    #[command(flatten)]
    pub call: CallArgs,

    /// Write each output to DIR/NAME.npy, creating DIR if need be
    #[arg(short, long, value_name = "DIR")]
    pub output_dir: Option<PathBuf>,

    /// Name the classes of an output by this file, which has a label on each line or is JSON
    #[arg(long, value_name = "FILE")]
    pub labels: Option<PathBuf>,

    /// Show the N best classes of each row of scores [default: 5, with --labels]
    #[arg(long, value_name = "N")]
    pub top: Option<NonZero<usize>>,

    /// Print JSON, which holds every value unless --output-dir is given
    #[arg(long)]
    pub json: bool,
}

/// A call that is timed. Inputs that are not given are made up.
#[derive(clap::Args)]
pub struct TimedArgs {
    #[command(flatten)]
    pub call: CallArgs,

    /// How long to keep running the model
    #[arg(long, value_name = "S", default_value = "2", value_parser = parse_seconds)]
    pub seconds: Duration,

    /// Print JSON
    #[arg(long)]
    pub json: bool,
}

#[derive(clap::Args)]
pub struct BenchArgs {
    #[command(flatten)]
    pub timed: TimedArgs,

    /// How many threads call the model at once, as those of a server do
    #[arg(long, value_name = "N", default_value = "1")]
    #[arg(value_parser = value_parser!(u16).range(1..=1024))]
    pub callers: u16,
}

#[derive(clap::Args)]
pub struct ExplainArgs {
    #[command(flatten)]
    pub timed: TimedArgs,

    /// Write one run to FILE, as a trace that Perfetto opens
    #[arg(long, value_name = "FILE")]
    pub trace: Option<PathBuf>,
}

#[derive(clap::Args)]
pub struct OwnLibrary {
    /// ferroflow's libtensorflow, or its directory or prefix [default: the one installed with
    /// this command]
    #[arg(long, value_name = "PATH")]
    pub library: Option<PathBuf>,
}

#[derive(clap::Args)]
pub struct CompareArgs {
    /// The other libtensorflow, or its directory or prefix
    #[arg(long, value_name = "PATH")]
    pub with: PathBuf,

    #[command(flatten)]
    pub timed: TimedArgs,

    #[command(flatten)]
    pub own: OwnLibrary,
}

#[derive(clap::Args)]
pub struct DoctorArgs {
    /// An executable or a shared library. It is read, and never run
    pub program: PathBuf,

    #[command(flatten)]
    pub own: OwnLibrary,

    /// Print JSON
    #[arg(long)]
    pub json: bool,
}

#[derive(clap::Args)]
#[group(multiple = false)]
pub struct WhereArgs {
    /// Print the library's directory
    #[arg(long)]
    pub lib_dir: bool,

    /// Print the directory that holds the headers
    #[arg(long)]
    pub include_dir: bool,

    /// Print the directory that holds the whole installation
    #[arg(long)]
    pub prefix: bool,
}

fn parse_seconds(text: &str) -> Result<Duration, String> {
    const MAX_SECONDS: f64 = 3600.0;
    let seconds = text.parse().ok().filter(|seconds| (0.0..=MAX_SECONDS).contains(seconds));
    seconds
        .map(Duration::from_secs_f64)
        .ok_or_else(|| format!("expected a number from 0 to {MAX_SECONDS}"))
}
