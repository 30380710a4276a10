//! What the C API's tests cannot see or set: the wire, the settings, and a worker's state. All
//! servers are on loopback.

mod busy;
mod collectives;
mod headers;
mod protocol;
mod repeats;
#[path = "../../../proto/src/schema_digest.rs"]
mod schema_digest;
mod security;

use std::sync::Arc;
use std::time::{Duration, Instant};

use buffa::Message;
use buffa::bytes::Bytes;
use ff_framework::Location;
use ff_runtime::eager::{Context, ContextOptions, Handle};
use ff_tensor::{Result, Tensor};

use crate::roster::Address;
use crate::transport::{Job, Outgoing, Peer, decode, outgoing};
use crate::{ClusterDef, JobDef, JoinOptions, Membership, Server, ServerDef, Settings, task_name};

fn settings(variables: &[(&str, &str)]) -> Result<Settings> {
    Settings::read(&|name| {
        variables.iter().find(|(known, _)| *known == name).map(|(_, value)| value.to_string())
    })
}

fn def(addresses: &[&str], task_index: i32) -> ServerDef {
    let tasks = (0..).zip(addresses.iter().map(ToString::to_string)).collect();
    let job = vec![JobDef { name: "worker".into(), tasks, ..JobDef::default() }];
    let cluster = ClusterDef { job, ..ClusterDef::default() }.into();
    ServerDef {
        cluster,
        job_name: "worker".into(),
        task_index,
        protocol: "grpc".into(),
        ..ServerDef::default()
    }
}

const ANY_PORT: &str = "127.0.0.1:0";

fn start(settings: Settings) -> Server {
    let server = Server::new(def(&[ANY_PORT], 0), settings).unwrap();
    server.start().unwrap();
    server
}

fn exchange(
    server: &Server,
    (service, method): (&'static str, &'static str),
    request: Outgoing,
) -> Result<Bytes> {
    let peer = Peer::new("the worker", Address::parse(&server.target())?, &settings(&[])?);
    Job::spawn(async move { peer.exchange(service, method, request).await }).wait()
}

fn call<R: Message>(
    server: &Server,
    method: (&'static str, &'static str),
    request: impl Message + 'static,
) -> Result<R> {
    decode(exchange(server, method, outgoing(request))?)
}

fn device(task: i32) -> String {
    format!("{}/device:CPU:0", task_name("worker", task))
}

/// Task 0 of a cluster.
struct Client(Context);

impl Client {
    fn join(def: ServerDef, settings: Settings, options: JoinOptions) -> Result<Client> {
        let client = Client(Context::new(&ContextOptions::default())?);
        Membership::join(&client.0, def, settings, options).map(|()| client)
    }

    fn of(worker: &Server, settings: Settings) -> Result<Client> {
        Client::join(def(&[ANY_PORT, &worker.target()], 0), settings, JoinOptions::default())
    }

    fn upload(&self, values: &[f32]) -> Result<Arc<Handle>> {
        self.0.copy_to(
            &Handle::new(Tensor::vector(values)?, Location::host()),
            self.0.locate(&device(1))?,
        )
    }

    fn round_trip(&self, values: &[f32]) -> Result<Vec<f32>> {
        Ok(self.upload(values)?.resolve()?.data()?.to_vec())
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        self.0.close();
    }
}

/// For what other threads do in their own time.
fn eventually(what: &str, is_so: impl Fn() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(60);
    while !is_so() {
        assert!(Instant::now() < deadline, "{what}");
        std::thread::sleep(Duration::from_millis(10));
    }
}

#[test]
fn generated_code_is_current() {
    let header =
        schema_digest::header(&std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("proto"))
            .unwrap();
    for code in [include_str!("../generated/rpc.rs"), include_str!("../generated/server.rs")] {
        assert_eq!(
            code.lines().next(),
            Some(&*header),
            "run `cargo run --manifest-path tools/protogen/Cargo.toml`"
        );
    }
}
