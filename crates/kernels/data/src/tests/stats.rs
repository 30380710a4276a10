use ff_formats::records::{Compression, Input, tfrecord};
use ff_framework::testing::{scalar, strings};
use ff_proto::{Event, Summary};
use ff_tensor::{DType, TString, Tensor};

use super::{call, elements, on, repeated, slices};

/// Two passes over strings of one and three bytes.
fn run_with(aggregator: &Tensor) {
    let sized = on(&slices(strings([2], ["a", "bcd"]))).text("tag", "size");
    let timed = on(&sized.make("BytesProducedStatsDataset")).text("tag", "time");
    let input = repeated(&timed.make("LatencyStatsDataset"), 2);
    let set = on(&input).with("stats_aggregator", aggregator.clone()).giving(&[DType::String]);
    let dataset = set.text("tag", "t").text("counter_prefix", "").make("SetStatsAggregatorDataset");
    assert_eq!(elements(&dataset), "'a' 'bcd' 'a' 'bcd'");
    assert_eq!(elements(&input), "'a' 'bcd' 'a' 'bcd'");
}

fn summary(aggregator: Tensor) -> Summary {
    let bytes = call().with("iterator", aggregator).make("StatsAggregatorSummary");
    ff_proto::decode(bytes.item::<TString>().unwrap()).unwrap()
}

#[test]
fn an_aggregator_keeps_histograms() {
    let aggregator = call().make("StatsAggregatorHandle");
    run_with(&aggregator);
    let values = summary(aggregator).value;
    let counts: Vec<_> = values.iter().map(|value| (&value.tag[..], value.histo.num)).collect();
    assert_eq!(counts, [(&b"t::size"[..], 4.0), (b"t::time", 4.0)]);
    assert_eq!((values[0].histo.min, values[0].histo.sum), (25.0, 104.0));
}

#[test]
fn the_second_version_writes_events() {
    let dir = tempfile::tempdir().unwrap();
    let writer = call().attr("shared_name", "statistics").make("SummaryWriter");
    let aggregator = call().make("StatsAggregatorHandleV2");
    let setup = (call().with("writer", writer.clone()).with("summary", writer))
        .with("stats_aggregator", aggregator.clone())
        .text("logdir", dir.path().to_str().unwrap())
        .text("filename_suffix", "")
        .with("max_queue", scalar(0))
        .with("flush_millis", scalar(0));
    assert_eq!(setup.shown("StatsAggregatorSetSummaryWriter"), "NotFound");
    setup.run("CreateSummaryFileWriter").unwrap();
    setup.run("StatsAggregatorSetSummaryWriter").unwrap();
    run_with(&aggregator);
    setup.run("CloseSummaryWriter").unwrap();
    assert_eq!(summary(aggregator).value, []);

    let path = dir.path().read_dir().unwrap().next().unwrap().unwrap().path();
    let mut input = Input::open(&path, Compression::None).unwrap();
    let records = std::iter::from_fn(|| tfrecord::read(&mut input).unwrap());
    let events = records.map(|record| ff_proto::decode::<Event>(&record).unwrap());
    let sizes = events.filter(|it| it.summary.value.iter().any(|value| value.tag == b"t::size"));
    let sizes: Vec<_> = sizes.map(|it| (it.step, it.summary.value[0].histo.num)).collect();
    assert_eq!(sizes, [(0, 1.0), (1, 2.0), (0, 3.0), (1, 4.0)]);
}
