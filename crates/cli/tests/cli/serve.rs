use crate::Scratch;

#[test]
#[cfg(unix)]
fn serves_until_it_is_told_to_stop() {
    use std::io::{BufRead, BufReader};
    use std::net::TcpStream;
    use std::process::Stdio;

    use nix::sys::signal::{Signal, kill};
    use nix::unistd::Pid;

    let sparse = r#"{"cluster": {"ps": {"3": "127.0.0.1:0"}, "worker": ["127.0.0.1:0"]},
                        "task": {"type": "ps", "index": 3}}"#;
    let cases = [
        (
            "serve --cluster worker=127.0.0.1:0,127.0.0.1:0 --task 1",
            "",
            "/job:worker/replica:0/task:1",
            Signal::SIGTERM,
        ),
        ("serve", sparse, "/job:ps/replica:0/task:3", Signal::SIGINT),
    ];
    for (arguments, config, task, signal) in cases {
        let scratch = Scratch::new();
        let mut worker = scratch
            .command(arguments)
            .env("TF_CONFIG", config)
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let line = BufReader::new(worker.stdout.take().unwrap())
            .lines()
            .next()
            .and_then(Result::ok)
            .unwrap_or_default();
        let address = line
            .strip_prefix(&format!("serving {task} at grpc://"))
            .and_then(|rest| rest.split(',').next());
        let connection = address.map(TcpStream::connect);
        kill(Pid::from_raw(worker.id().cast_signed()), signal).unwrap();
        assert!(worker.wait().unwrap().success() && matches!(connection, Some(Ok(_))), "{line}");
    }
}

#[test]
fn refuses_a_cluster_that_makes_no_sense() {
    let scratch = Scratch::new();
    scratch.fails("serve --cluster 127.0.0.1:0", "takes JOB=HOST:PORT");
    scratch.fails("serve --cluster worker=nowhere", "\"nowhere\" as a host-port pair");
    scratch.fails("serve --cluster a=127.0.0.1:0 --cluster b=127.0.0.1:0", "say with --job");
    scratch.fails("serve --cluster a=127.0.0.1:0 --task 1", "Task 1 was not defined");
    scratch.fails(
        "serve --cluster a=127.0.0.1:0 --collective-leader b",
        "leader b is not in the cluster",
    );
}
