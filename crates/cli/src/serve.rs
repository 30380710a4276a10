//! `ferroflow serve`: one task of a cluster.

use clap::value_parser;
use ferroflow::Result;
use ferroflow::cluster::{Jobs, Server, ServerOptions};
use serde_json::Value;

use crate::error::{error, invalid, require};
use crate::system::Interrupts;

pub const AFTER_HELP: &str = r#"A worker runs whatever it is sent, ops that read and write files included. It admits the hosts of
its cluster, its own user on this machine, and the addresses and ranges in FERROFLOW_ALLOW. To admit only
clients with a certificate, set FERROFLOW_TLS_CA, FERROFLOW_TLS_CERT and FERROFLOW_TLS_KEY.

Examples:
  ferroflow serve --cluster worker=localhost:2222
  ferroflow serve --cluster ps=10.0.0.1:2222 --cluster worker=10.0.0.2:2222,10.0.0.3:2222 --job worker --task 1
  TF_CONFIG='{"cluster": {"worker": ["localhost:2222"]}, "task": {"type": "worker", "index": 0}}' ferroflow serve"#;

#[derive(clap::Args)]
pub struct ServeArgs {
    /// A job, and the addresses of its tasks in order. May be repeated [default: the cluster in
    /// TF_CONFIG]
    #[arg(long = "cluster", value_name = "JOB=HOST:PORT,...")]
    jobs: Vec<String>,

    /// The job of this task [default: the one in TF_CONFIG, or the only one]
    #[arg(long, value_name = "NAME")]
    job: Option<String>,

    /// The index of this task in its job [default: the one in TF_CONFIG, or 0]
    #[arg(long, value_name = "N", value_parser = value_parser!(i32).range(0..))]
    task: Option<i32>,

    /// Listen on this host, such as 0.0.0.0, instead of the one in the task's address
    #[arg(long, value_name = "HOST")]
    bind: Option<String>,

    /// The task that forms the groups of collectives [default: the first of the job chief, or else
    /// of worker]
    #[arg(long, value_name = "/job:NAME/replica:0/task:N")]
    collective_leader: Option<String>,

    /// How many threads to compute one op on [default: one for each core]
    #[arg(short, long, value_name = "N", value_parser = value_parser!(u16).range(1..=1024))]
    threads: Option<u16>,
}

#[derive(Default)]
struct Layout {
    jobs: Jobs,
    job: Option<String>,
    task: Option<i32>,
}

pub fn serve(args: &ServeArgs) -> Result<String> {
    let no_signals = |error| error!(Unknown, "cannot wait for signals: {error}");
    let interrupts = Interrupts::hold().map_err(no_signals)?;
    let server = Server::start(&server_options(args)?)?;
    let security = if server.uses_tls() { "with mutual TLS" } else { "without authentication" };
    crate::print(format!("serving {} at {}, {security}\n", server.name(), server.target()))?;
    interrupts.wait().map_err(no_signals)?;
    server.stop()?;
    Ok(String::new())
}

fn server_options(args: &ServeArgs) -> Result<ServerOptions> {
    let Layout { jobs, job, task } = match std::env::var("TF_CONFIG") {
        _ if !args.jobs.is_empty() => {
            Layout { jobs: jobs_from_flags(&args.jobs)?, ..Layout::default() }
        }
        Ok(text) if !text.trim().is_empty() => {
            layout_from_json(&text).map_err(|error| error.context("TF_CONFIG"))?
        }
        _ => {
            return Err(invalid!(
                "there is no cluster: give --cluster JOB=HOST:PORT,... or set TF_CONFIG"
            ));
        }
    };
    let names: Vec<_> = jobs.keys().collect();
    let job_name =
        args.job.clone().or(job).or_else(|| (names.len() == 1).then(|| names[0].clone()));
    let job_name = job_name
        .ok_or_else(|| invalid!("say with --job which of the jobs {names:?} this task is in"))?;

    let mut options = ServerOptions::new(jobs, &job_name, args.task.or(task).unwrap_or(0));
    options.bind_host = args.bind.clone();
    options.collective_leader = args.collective_leader.clone();
    options.threads = args.threads.map_or(0, usize::from);
    Ok(options)
}

fn jobs_from_flags(flags: &[String]) -> Result<Jobs> {
    let mut jobs = Jobs::new();
    for flag in flags {
        let (job, addresses) = flag
            .split_once('=')
            .ok_or_else(|| invalid!("--cluster takes JOB=HOST:PORT,..., not '{flag}'"))?;
        let tasks =
            (0..).zip(addresses.split(',').map(|address| address.trim().to_owned())).collect();
        require!(
            jobs.insert(job.into(), tasks).is_none(),
            "--cluster gives the job '{job}' twice"
        )?;
    }
    Ok(jobs)
}

/// As in TensorFlow, a job is a list of addresses or an object of them by index, and an index may
/// be a string.
fn layout_from_json(text: &str) -> Result<Layout> {
    let config: Value = serde_json::from_str(text.trim_start_matches('\u{feff}'))
        .map_err(|error| invalid!("{error}"))?;
    let index = |value: &Value| {
        let number = value.as_str().map_or_else(|| value.as_u64(), |digits| digits.parse().ok());
        number
            .and_then(|number| i32::try_from(number).ok())
            .ok_or_else(|| invalid!("{value} is not the index of a task"))
    };
    let address = |value: &Value| {
        value.as_str().map(String::from).ok_or_else(|| invalid!("{value} is not an address"))
    };
    let mut jobs = Jobs::new();
    for (job, tasks) in
        config["cluster"].as_object().ok_or_else(|| invalid!("there is no object \"cluster\""))?
    {
        let tasks: Result<_> = match tasks {
            Value::Array(all) => {
                (0..).zip(all).map(|(task, value)| Ok((task, address(value)?))).collect()
            }
            Value::Object(all) => all
                .iter()
                .map(|(task, value)| Ok((index(&task.as_str().into())?, address(value)?)))
                .collect(),
            other => Err(invalid!("the job '{job}' must be a list of addresses, not {other}")),
        };
        jobs.insert(job.clone(), tasks?);
    }
    let task =
        Some(&config["task"]["index"]).filter(|value| !value.is_null()).map(index).transpose()?;
    Ok(Layout { jobs, job: config["task"]["type"].as_str().map(String::from), task })
}
