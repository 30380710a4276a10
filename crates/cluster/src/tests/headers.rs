//! What other clients ask for in a call's headers: compression, and a deadline.

use std::time::Duration;

use ff_tensor::{Code, Result};
use futures_util::stream::{self, BoxStream, StreamExt};
use hyper::client::conn::http2;
use hyper_util::rt::{TokioExecutor, TokioIo};
use tonic::client::Grpc;
use tonic::codec::CompressionEncoding;

use super::{settings, start};
use crate::Server;
use crate::proto::{EAGER, Named, RecvTensorRequest, WORKER};
use crate::transport::{Channel, Frames, Job, Outgoing, from_grpc, outgoing};

/// Waits for the first response. Unlike gRPC's own clients, it never gives a call up.
fn call(
    server: &Server,
    (service, method): (&str, &str),
    request: tonic::Request<BoxStream<'static, Outgoing>>,
    compression: Option<CompressionEncoding>,
) -> Result<()> {
    let address = server.target().replace("grpc://", "");
    let path = format!("{service}{method}").parse().unwrap();
    Job::spawn(async move {
        let socket = TokioIo::new(tokio::net::TcpStream::connect(&address).await.unwrap());
        let (sender, connection) = http2::handshake(TokioExecutor::new(), socket).await.unwrap();
        tokio::spawn(connection);
        let origin = format!("http://{address}").parse().unwrap();
        let client = Grpc::with_origin(Channel::new(sender), origin);
        let mut client = compression.into_iter().fold(client, Grpc::send_compressed);
        let first =
            async { client.streaming(request, path, Frames).await?.into_inner().message().await };
        first.await.map(drop).map_err(|error| from_grpc(&error))
    })
    .wait()
}

#[test]
fn the_limit_on_a_compressed_request_is_on_its_contents() {
    let server = start(settings(&[("FERROFLOW_MAX_MESSAGE_BYTES", "4096")]).unwrap());
    for compression in [CompressionEncoding::Deflate, CompressionEncoding::Gzip] {
        let send = |len| {
            let padding = stream::iter([outgoing(Named { handle: "x".repeat(len) })]).boxed();
            call(&server, (WORKER, "GetStatus"), tonic::Request::new(padding), Some(compression))
        };
        assert_eq!(send(4000), Ok(()), "{compression}");
        let error = send(100_000).unwrap_err();
        assert_eq!(error.code(), Code::ResourceExhausted, "{compression}");
        assert!(error.message().contains("MAX_MESSAGE_BYTES"), "{error:?}");
    }
}

#[test]
fn a_call_ends_at_its_deadline() {
    let server = start(settings(&[]).unwrap());
    let rendezvous_key = format!("a;{:x};b;c;0:0", server.task().incarnation);
    let unsent = outgoing(RecvTensorRequest { step_id: 1, rendezvous_key, request_id: 0 });
    let cases = [
        ((WORKER, "RecvTensor"), stream::iter([unsent]).boxed()),
        ((WORKER, "GetStatus"), stream::pending().boxed()),
        ((EAGER, "StreamingEnqueue"), stream::pending().boxed()),
    ];
    for (method, messages) in cases {
        let mut request = tonic::Request::new(messages);
        request.set_timeout(Duration::from_millis(20));
        let code = call(&server, method, request, None).map_err(|error| error.code());
        assert_eq!(code, Err(Code::DeadlineExceeded), "{method:?}");
    }
}
