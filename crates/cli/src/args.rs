//! The command line.

use std::ffi::OsString;
use std::path::PathBuf;

use clap::{Parser, Subcommand, value_parser};

/// Look inside TensorFlow models, and run them.
#[derive(Parser)]
#[command(
    name = "ferroflow",
    version,
    after_help = "Examples:
  ferroflow inspect my_model
  ferroflow run my_model --input image=cat.npy"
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
  ferroflow inspect my_model --json | jq '.graphs[0].signatures'")]
    Inspect(InspectArgs),

    /// Run a model on .npy files, and summarise or save its outputs
    #[command(after_help = "Examples:
  ferroflow run my_model --input cat.npy
  ferroflow run my_model --signature encode -i ids=ids.npy -i mask=mask.npy --output-dir results
  ferroflow run frozen.pb --input input:0=cat.npy --fetch prob:0 --json")]
    Run(RunArgs),
}

#[derive(clap::Args)]
pub struct InspectArgs {
    /// A SavedModel directory or its saved_model.pb, or a frozen GraphDef (binary or text)
    pub model: PathBuf,

    /// Print JSON
    #[arg(long)]
    pub json: bool,
}

#[derive(clap::Args)]
pub struct RunArgs {
    /// A SavedModel directory or its saved_model.pb, or a frozen GraphDef (binary or text)
    pub model: PathBuf,

    /// Feed an input of the signature, or any tensor, from a .npy file. NAME= is optional for a sole input
    #[arg(short, long = "input", value_name = "NAME=FILE.npy")]
    pub inputs: Vec<OsString>,

    /// The signature to call [default: serving_default, or the only one]
    #[arg(short, long, value_name = "NAME")]
    pub signature: Option<String>,

    /// The tags of the graph to load [default: serve, or those of the only graph]
    #[arg(long, value_name = "TAG,...", value_delimiter = ',')]
    pub tags: Option<Vec<String>>,

    /// Compute this output or tensor, in place of all the outputs that `inspect` lists. May be repeated
    #[arg(short, long = "fetch", value_name = "NAME")]
    pub fetches: Vec<String>,

    /// Write each output to DIR/NAME.npy, creating DIR if need be
    #[arg(short, long, value_name = "DIR")]
    pub output_dir: Option<PathBuf>,

    /// How many threads to compute on [default: one for each core]
    #[arg(short, long, value_name = "N", value_parser = value_parser!(u16).range(1..=1024))]
    pub threads: Option<u16>,

    /// Print JSON, which holds every value unless --output-dir is given
    #[arg(long)]
    pub json: bool,
}
