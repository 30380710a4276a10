//! Calls to another task, over a connection that is made on demand and given up when the task stops
//! answering.

use std::error::Error;
use std::net::Shutdown;
use std::pin::Pin;
use std::sync::{Arc, OnceLock};
use std::task::{Context, Poll};
use std::time::Duration;

use buffa::Message;
use buffa::bytes::Bytes;
use ff_tensor::{Code, Result, Status, status};
use futures_util::stream::{self, BoxStream};
use hyper::body::Incoming;
use hyper::client::conn::http2::{self, SendRequest};
use hyper_util::rt::{TokioExecutor, TokioIo};
use tokio::net::TcpStream;
use tokio::time::{Instant, sleep, timeout};
use tonic::Streaming;
use tonic::body::Body;
use tonic::client::{Grpc, GrpcService};

use super::codec::{Frames, from_grpc, oversized};
use super::{
    CONNECTION_WINDOW, Job, MAX_FRAME, Outgoing, STREAM_WINDOW, Socket, Tcp, decode, outgoing,
    race, within,
};
use crate::Settings;
use crate::proto::Empty;
use crate::roster::Address;

/// Between attempts to reach a task that is not listening yet.
const RETRY_INTERVAL: Duration = Duration::from_millis(25);
/// gRPC's own health check, to which any answer will do. A server that lacks it says so from its
/// network threads, whereas TensorFlow queues each of its own methods behind the ops that are
/// running.
const PROBE: (&str, &str) = ("/grpc.health.v1.Health/", "Check");

pub struct Peer {
    /// What errors call it.
    pub name: String,
    pub address: Address,
    pub settings: Settings,
    connection: tokio::sync::Mutex<Option<Connection>>,
}

struct Connection {
    channel: Channel,
    driver: Job<()>,
}

#[derive(Clone)]
pub struct Channel {
    sender: SendRequest<Body>,
    /// Why the connection ended, if that is known.
    fate: Arc<OnceLock<String>>,
}

/// A failed call. Its status names the peer.
pub struct Failure {
    pub status: Status,
    /// Whether the peer itself sent it, so that it is known what the peer has and has not done.
    pub is_answer: bool,
}

impl From<Failure> for Status {
    fn from(failure: Failure) -> Status {
        failure.status
    }
}

/// The responses of one call.
pub struct Responses<'a> {
    peer: &'a Peer,
    fate: Arc<OnceLock<String>>,
    stream: Streaming<Bytes>,
}

impl Peer {
    pub fn new(name: &str, address: Address, settings: &Settings) -> Arc<Peer> {
        Arc::new(Peer {
            name: name.into(),
            address,
            settings: settings.clone(),
            connection: None.into(),
        })
    }

    pub async fn call<R: Message>(
        &self,
        service: &str,
        method: &str,
        request: impl Message + 'static,
    ) -> Result<R> {
        decode(self.exchange(service, method, outgoing(request)).await?)
            .map_err(|error| error.context(&self.name))
    }

    /// A call in the background.
    pub fn start<R: Message + 'static>(
        self: &Arc<Self>,
        service: &'static str,
        method: &'static str,
        request: impl Message + 'static,
    ) -> Job<R> {
        let peer = self.clone();
        Job::spawn(async move { peer.call(service, method, request).await })
    }

    /// A call in the background whose response says nothing, and that is given up after `limit` if
    /// it has one.
    pub fn notify(
        self: &Arc<Self>,
        (service, method): (&'static str, &'static str),
        request: impl Message + 'static,
        limit: impl Into<Option<Duration>>,
    ) -> Job<()> {
        let limit = limit.into();
        let peer = self.clone();
        let request = outgoing(request);
        Job::spawn(async move {
            within(limit, &peer.name, peer.exchange(service, method, request)).await.map(drop)
        })
    }

    pub async fn exchange(&self, service: &str, method: &str, request: Outgoing) -> Result<Bytes> {
        Ok(self.open(service, method, Box::pin(stream::iter([request]))).await?.only().await?)
    }

    pub async fn open(
        &self,
        service: &str,
        method: &str,
        requests: BoxStream<'static, Outgoing>,
    ) -> Result<Responses<'_>, Failure> {
        let channel = self.channel().await.map_err(|cause| self.lost(&cause.text))?;
        let fate = channel.fate.clone();
        let opened = channel
            .open(&self.address, self.settings.max_message_bytes, service, method, requests)
            .await;
        match opened {
            Ok(stream) => Ok(Responses { peer: self, fate, stream }),
            Err(error) => Err(self.failure(&error, &fate)),
        }
    }

    /// Waits for the task to start listening.
    pub async fn reach(&self, patience: Duration) -> Result<()> {
        let start = Instant::now();
        loop {
            match self.channel().await {
                Ok(_) => return Ok(()),
                Err(cause) if !cause.may_pass || patience.is_zero() => {
                    return Err(self.lost(&cause.text).status);
                }
                Err(cause) if start.elapsed() + RETRY_INTERVAL >= patience => {
                    let message = format!("{}, for {patience:?}", self.lost(&cause.text).status);
                    return Err(Status::new(Code::DeadlineExceeded, message));
                }
                Err(_) => sleep(RETRY_INTERVAL).await,
            }
        }
    }

    async fn channel(&self) -> Result<Channel, Cause> {
        let find = async {
            let mut slot = self.connection.lock().await;
            let is_open = |connection: &Connection| {
                connection.channel.fate.get().is_none() && !connection.channel.sender.is_closed()
            };
            // A connection that the peer is winding down still has calls to finish.
            if let Some(old) = slot.take_if(|connection| !is_open(connection)) {
                old.driver.detach();
            }
            match &*slot {
                Some(connection) => Ok(connection.channel.clone()),
                None => Ok(slot.insert(Box::pin(self.connect()).await?).channel.clone()),
            }
        };
        let limit = self.settings.timeout;
        let late =
            |_| Err(Cause { text: format!("no connection within {limit:?}"), may_pass: true });
        timeout(limit, find).await.unwrap_or_else(late)
    }

    async fn connect(&self) -> Result<Connection, Cause> {
        let address = self.address.clone();
        let settings = &self.settings;
        let connected = TcpStream::connect((address.dialled_host(), address.port)).await;
        let socket =
            connected.map_err(|error| Cause { may_pass: true, ..error.into() })?.into_std()?;
        socket.set_nodelay(true)?;
        let breaker = Breaker(socket.try_clone()?);
        let socket = Tcp(TcpStream::from_std(socket)?);
        let socket: Box<dyn Socket> = match &settings.tls {
            Some(tls) => tls.connect(address.dialled_host(), socket).await?,
            None => Box::new(socket),
        };
        let mut builder = http2::Builder::new(TokioExecutor::new());
        builder
            .initial_stream_window_size(STREAM_WINDOW)
            .initial_connection_window_size(CONNECTION_WINDOW);
        builder.max_frame_size(MAX_FRAME).max_send_buf_size(STREAM_WINDOW as usize);
        let (sender, connection) = builder.handshake(TokioIo::new(socket)).await?;
        let channel = Channel::new(sender);
        let fate = channel.fate.clone();
        let watch = channel.clone().watch(address, settings.timeout);
        let driver = Job::spawn(async move {
            let ended = async {
                connection
                    .await
                    .err()
                    .map_or_else(|| "it was closed".into(), |error| describe(&error))
            };
            let reason = race(ended, watch).await;
            fate.get_or_init(|| reason);
            drop(breaker);
            Ok(())
        });
        Ok(Connection { channel, driver })
    }

    fn lost(&self, cause: &str) -> Failure {
        let Peer { name, address, .. } = self;
        Failure {
            status: status!(Unavailable, "{name} at {address} is unavailable: {cause}"),
            is_answer: false,
        }
    }

    fn failure(&self, error: &tonic::Status, fate: &OnceLock<String>) -> Failure {
        if let Some(status) = oversized(error) {
            return Failure { status: status.context(&self.name), is_answer: false };
        }
        match error.source() {
            Some(source) => self.lost(&fate.get().cloned().unwrap_or_else(|| describe(source))),
            None => Failure { status: from_grpc(error).context(&self.name), is_answer: true },
        }
    }
}

impl Responses<'_> {
    pub async fn next(&mut self) -> Result<Bytes, Failure> {
        let message =
            self.stream.message().await.map_err(|error| self.peer.failure(&error, &self.fate))?;
        message.ok_or_else(|| self.peer.lost("it ended the call without a response"))
    }

    /// Reads on to the end, since a call that is dropped before it counts as cancelled.
    async fn only(mut self) -> Result<Bytes, Failure> {
        let response = self.next().await?;
        self.stream.message().await.map_err(|error| self.peer.failure(&error, &self.fate))?;
        Ok(response)
    }
}

impl Channel {
    pub fn new(sender: SendRequest<Body>) -> Channel {
        Channel { sender, fate: Arc::default() }
    }

    async fn open(
        self,
        address: &Address,
        max_bytes: usize,
        service: &str,
        method: &str,
        requests: BoxStream<'static, Outgoing>,
    ) -> Result<Streaming<Bytes>, tonic::Status> {
        let malformed =
            |error: http::uri::InvalidUri| tonic::Status::invalid_argument(error.to_string());
        let origin = format!("http://{}", Address::new(address.dialled_host(), address.port))
            .parse()
            .map_err(malformed)?;
        let path = format!("{service}{method}").parse().map_err(malformed)?;
        let mut client = Grpc::with_origin(self, origin).max_decoding_message_size(max_bytes);
        Ok(client.streaming(tonic::Request::new(requests), path, Frames).await?.into_inner())
    }

    /// Ends when the peer stalls. It asks with a call, because gRPC's servers hang up on a client
    /// that pings often.
    async fn watch(self, address: Address, limit: Duration) -> String {
        loop {
            sleep(limit / 4).await;
            let request = Box::pin(stream::iter([outgoing(Empty::default())]));
            let probe = async {
                let (service, method) = PROBE;
                let mut responses = self
                    .clone()
                    .open(&address, ff_proto::MAX_BYTES, service, method, request)
                    .await?;
                responses.trailers().await
            };
            if timeout(limit, probe).await.is_err() {
                return format!("it has not answered for {limit:?}");
            }
        }
    }
}

impl GrpcService<Body> for Channel {
    type ResponseBody = Incoming;
    type Error = hyper::Error;
    type Future = Pin<Box<dyn Future<Output = hyper::Result<http::Response<Incoming>>> + Send>>;

    fn poll_ready(&mut self, cx: &mut Context) -> Poll<hyper::Result<()>> {
        self.sender.poll_ready(cx)
    }

    fn call(&mut self, request: http::Request<Body>) -> Self::Future {
        Box::pin(self.sender.send_request(request))
    }
}

/// Shuts a socket that hyper owns, which fails every call on it.
struct Breaker(std::net::TcpStream);

impl Drop for Breaker {
    fn drop(&mut self) {
        // It may be shut already.
        let _ = self.0.shutdown(Shutdown::Both);
    }
}

/// Why there is no connection.
struct Cause {
    text: String,
    /// Whether trying again can help.
    may_pass: bool,
}

impl<E: Error + 'static> From<E> for Cause {
    fn from(error: E) -> Cause {
        Cause { text: describe(&error), may_pass: false }
    }
}

/// The innermost cause says the most.
fn describe(error: &(dyn Error + 'static)) -> String {
    std::iter::successors(Some(error), |&error| error.source()).last().unwrap_or(error).to_string()
}
