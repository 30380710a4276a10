//! Accepts connections, and hands their calls to a task.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use buffa::bytes::Bytes;
use ff_framework::Cancellation;
use ff_tensor::{Result, status};
use futures_util::future::{BoxFuture, Ready, ready};
use futures_util::stream::{self, BoxStream};
use hyper::body::Incoming;
use hyper::server::conn::http2;
use hyper_util::rt::{TokioExecutor, TokioIo, TokioTimer};
use parking_lot::Mutex;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;
use tokio::time::{sleep, timeout};
use tonic::codec::CompressionEncoding;
use tonic::server::{ClientStreamingService, Grpc, StreamingService};
use tonic::{Request, Response, Streaming};

use super::bind::{Bound, bind};
use super::codec::{Frames, oversized, to_grpc};
use super::deadline::Deadline;
use super::{CONNECTION_WINDOW, Job, MAX_FRAME, Outgoing, STREAM_WINDOW, Socket, Tcp, race};
use crate::Settings;
use crate::admission::Caller;
use crate::roster::{Address, Roster};
use crate::task::Task;

const STREAMING_METHOD: &str = "/tensorflow.eager.EagerService/StreamingEnqueue";
/// How long a connection has to send what it has been given, once the server stops.
const FAREWELL: Duration = Duration::from_millis(500);
/// After a failure to accept, such as for want of descriptors.
const ACCEPT_PAUSE: Duration = Duration::from_millis(50);
/// A failed step cancels all of its transfers at once, which hyper's default would take for an
/// attack.
const MAX_EARLY_RESETS: usize = 1 << 16;

/// Bound from the start, and serving once it has a task.
pub struct Listener {
    /// As it was asked for.
    pub address: Address,
    /// How this machine reaches it.
    pub target: Address,
    sockets: Mutex<Vec<std::net::TcpListener>>,
    /// `None` before the start and after the stop. Each loop and connection has a receiver.
    task: watch::Sender<Option<Arc<Task>>>,
}

type Current = watch::Receiver<Option<Arc<Task>>>;

impl Listener {
    pub fn bind(roster: &Roster, settings: &Settings) -> Result<Listener> {
        let Bound { sockets, target } = bind(roster, settings)?;
        Ok(Listener {
            address: roster.own_address()?,
            target,
            sockets: sockets.into(),
            task: watch::Sender::new(None),
        })
    }

    /// Later calls go to this task, also on connections that are open.
    pub fn serve(&self, task: Arc<Task>) {
        self.task.send_replace(Some(task));
        for socket in self.sockets.lock().drain(..) {
            Job::spawn(accept(socket, self.task.subscribe())).detach();
        }
    }

    /// Returns once the port is free and every connection is closed.
    pub fn stop(&self) {
        self.sockets.lock().clear();
        self.task.send_replace(None);
        if self.task.is_closed() {
            return;
        }
        // A forked child has no loop to wait for.
        let _ = super::refuse_after_fork()
            .and_then(|()| Cancellation::default().block_on(self.task.closed()));
    }
}

impl Drop for Listener {
    fn drop(&mut self) {
        self.stop();
    }
}

async fn stopped(current: &Current) {
    // A listener that is gone has stopped too.
    let _ = current.clone().wait_for(Option::is_none).await;
}

async fn accept(socket: std::net::TcpListener, current: Current) -> Result<()> {
    let socket = TcpListener::from_std(socket)
        .map_err(|error| status!(Unknown, "cannot listen: {error}"))?;
    let accepting = async {
        loop {
            match socket.accept().await {
                Ok((socket, _)) => Job::spawn(converse(socket, current.clone())).detach(),
                Err(_) => sleep(ACCEPT_PAUSE).await,
            }
        }
    };
    race(accepting, stopped(&current)).await;
    Ok(())
}

/// A client that breaks the protocol or fails the handshake loses its connection, and nobody else
/// is affected.
async fn converse(socket: TcpStream, current: Current) -> Result<()> {
    let Some(settings) = current.borrow().as_ref().map(|task| task.settings.clone()) else {
        return Ok(());
    };
    let (Ok(remote), Ok(local)) = (socket.peer_addr(), socket.local_addr()) else { return Ok(()) };
    let caller = Arc::new(Caller::new(remote, local));
    let handshake = async {
        socket.set_nodelay(true).ok()?;
        match &settings.tls {
            Some(tls) => timeout(settings.timeout, tls.accept(Tcp(socket))).await.ok()?.ok(),
            None => Some(Box::new(Tcp(socket)) as Box<dyn Socket>),
        }
    };
    let interrupted = async {
        stopped(&current).await;
        None
    };
    let Some(socket) = race(handshake, interrupted).await else { return Ok(()) };

    let mut builder = http2::Builder::new(TokioExecutor::new());
    builder
        .initial_stream_window_size(STREAM_WINDOW)
        .initial_connection_window_size(CONNECTION_WINDOW);
    builder.max_frame_size(MAX_FRAME).max_send_buf_size(STREAM_WINDOW as usize);
    // Receivers wait for values that only later calls bring, so a limit on calls would be a
    // deadlock.
    builder
        .max_concurrent_streams(None)
        .max_pending_accept_reset_streams(MAX_EARLY_RESETS)
        .auto_date_header(false);
    builder
        .timer(TokioTimer::new())
        .keep_alive_interval(settings.timeout)
        .keep_alive_timeout(settings.timeout * 4);
    let service = hyper::service::service_fn(|request| {
        respond(current.borrow().clone(), caller.clone(), request)
    });
    let mut connection = std::pin::pin!(builder.serve_connection(TokioIo::new(socket), service));
    race(async { drop(connection.as_mut().await) }, stopped(&current)).await;
    if current.borrow().is_none() {
        connection.as_mut().graceful_shutdown();
        drop(timeout(FAREWELL, connection).await);
    }
    Ok(())
}

async fn respond(
    task: Option<Arc<Task>>,
    caller: Arc<Caller>,
    request: http::Request<Incoming>,
) -> Result<http::Response<tonic::body::Body>, Infallible> {
    let Some(task) = task else {
        return Ok(tonic::Status::unavailable("the server has stopped").into_http());
    };
    let deadline = Deadline::of(request.headers());
    if let Err(refusal) = caller.admit(&task).await {
        return Ok(to_grpc(&refusal).into_http());
    }
    let mut grpc = Grpc::new(Frames)
        .accept_compressed(CompressionEncoding::Deflate)
        .accept_compressed(CompressionEncoding::Gzip)
        .max_decoding_message_size(task.settings.max_message_bytes);
    let method = Method { task, caller, deadline, path: request.uri().path().into() };
    Ok(match &*method.path {
        STREAMING_METHOD => grpc.streaming(method, request).await,
        // On the wire it is a unary call, but this way the failure to read its request can be
        // corrected.
        _ => grpc.client_streaming(method, request).await,
    })
}

#[derive(Clone)]
struct Method {
    task: Arc<Task>,
    caller: Arc<Caller>,
    deadline: Deadline,
    path: Arc<str>,
}

impl Method {
    async fn answer(&self, request: Bytes) -> Result<Outgoing, tonic::Status> {
        self.task.answer(&self.path, request).await.map_err(|error| to_grpc(&error))
    }
}

async fn next_request(requests: &mut Streaming<Bytes>) -> Result<Option<Bytes>, tonic::Status> {
    requests
        .message()
        .await
        .map_err(|error| oversized(&error).map_or(error, |status| to_grpc(&status)))
}

impl ClientStreamingService<Bytes> for Method {
    type Response = Outgoing;
    type Future = BoxFuture<'static, Result<Response<Outgoing>, tonic::Status>>;

    fn call(&mut self, request: Request<Streaming<Bytes>>) -> Self::Future {
        let method = self.clone();
        Box::pin(self.deadline.bound(async move {
            let mut requests = request.into_inner();
            let request = next_request(&mut requests).await?;
            let request =
                request.ok_or_else(|| tonic::Status::internal("the call has no request"))?;
            // A call that is answered before its end has arrived would be reset.
            requests.trailers().await?;
            method.answer(request).await.map(Response::new)
        }))
    }
}

/// One response for each request, in order. The first failure ends the call.
impl StreamingService<Bytes> for Method {
    type Response = Outgoing;
    type ResponseStream = BoxStream<'static, Result<Outgoing, tonic::Status>>;
    type Future = Ready<Result<Response<Self::ResponseStream>, tonic::Status>>;

    fn call(&mut self, request: Request<Streaming<Bytes>>) -> Self::Future {
        let next = |(method, mut requests): (Method, Streaming<Bytes>)| async move {
            let Some(request) = next_request(&mut requests).await? else { return Ok(None) };
            method.caller.admit(&method.task).await.map_err(|refusal| to_grpc(&refusal))?;
            let response = method.answer(request).await?;
            Ok(Some((response, (method, requests))))
        };
        let deadline = self.deadline;
        let state = (self.clone(), request.into_inner());
        let responses = stream::try_unfold(state, move |state| deadline.bound(next(state)));
        ready(Ok(Response::new(Box::pin(responses))))
    }
}
