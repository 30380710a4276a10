use ff_formats::checkpoint::Reader;
use ff_framework::wire;
use ff_tensor::EncodedVariant;

use super::*;

fn shuffled(input: &Tensor, buffer: i64, seed: i64) -> Tensor {
    let seeded = on(input).int("seed", GRAPH_SEED).int("seed2", seed);
    seeded.int("buffer_size", buffer).make("ShuffleDataset")
}

fn interleaved(input: &Tensor, op: &str) -> Tensor {
    let sizes = on(input).int("cycle_length", 3).int("block_length", 2);
    sizes.int("num_parallel_calls", 2).function("f", "short_range").make(op)
}

fn training() -> Tensor {
    let epoch = batches(&mapped(&shuffled(&range(0, 11), 5, 2), "square"), 2);
    prefetched(&repeated(&epoch, 3), 2)
}

fn epochs() -> Tensor {
    repeated(&shuffled(&range(0, 3), 20, 1), 6)
}

fn restored(dataset: &Tensor, saved: Tensor) -> Result<Call> {
    let iterator = iterating(dataset).with("serialized", saved);
    iterator.run("DeserializeIterator").map(|_| iterator)
}

fn rest(iterator: &Call) -> Vec<String> {
    let all = std::iter::repeat_with(|| iterator.shown("IteratorGetNext"));
    all.take_while(|shown| shown != "OutOfRange").take(99).collect()
}

/// Saves before each element and after the end, and restores each into a pipeline made anew.
#[track_caller]
fn resumes(make: &dyn Fn() -> Tensor) {
    let whole = rest(&iterating(&make()));
    assert!(whole.len() > 2, "{whole:?}");
    let iterator = iterating(&make());
    for given in 0..whole.len() + 2 {
        let bytes = wire::tensor_to_proto(&iterator.make("SerializeIterator")).unwrap();
        let again = restored(&make(), wire::tensor_from_proto(&bytes).unwrap()).unwrap();
        // A restored iterator can be saved in its turn.
        let again = restored(&make(), again.make("SerializeIterator")).unwrap();
        assert_eq!(rest(&again), whole[given.min(whole.len())..], "after {given}");
        iterator.shown("IteratorGetNext");
    }
}

#[test]
fn sources_and_selections_resume() {
    resumes(&|| call().int("start", 9).int("stop", -2).int("step", -3).make("RangeDataset"));
    resumes(&|| slices(vector([4i64, 5, 6])));
    resumes(&|| taken(&on(&range(0, 9)).int("count", 2).make("SkipDataset"), 4));
    resumes(&|| on(&range(0, 12)).int("num_shards", 3).int("index", 1).make("ShardDataset"));
    resumes(&|| on(&repeated(&range(0, 4), 2)).make("UniqueDataset"));
    resumes(&|| on(&range(0, 3)).with("another_dataset", range(7, 9)).make("ConcatenateDataset"));
    resumes(&|| on(&batches(&range(0, 7), 3)).make("UnbatchDataset"));
    resumes(&|| repeated(&on(&range(0, 3)).text("filename", "").make("CacheDataset"), 3));
}

#[test]
fn random_stages_resume_with_their_later_epochs() {
    resumes(&training);
    resumes(&epochs);
    resumes(&|| {
        let first = on(&batches(&shuffled(&range(0, 5), 5, 1), 2));
        let second = batches(&shuffled(&range(5, 8), 5, 2), 2);
        repeated(
            &prefetched(&first.with("another_dataset", second).make("ConcatenateDataset"), 1),
            3,
        )
    });
    resumes(&|| repeated(&globally_shuffled(&globally_shuffled(&range(0, 5))), 2));
}

#[test]
fn what_was_made_ahead_is_kept_with_its_errors() {
    resumes(&|| prefetched(&flawed(), 4));
    let parallel = || on(&flawed()).function("f", "square").int("num_parallel_calls", 3);
    resumes(&|| parallel().make("ParallelMapDatasetV2"));
    resumes(&|| interleaved(&flawed(), "ParallelInterleaveDatasetV3"));
}

#[test]
fn nested_datasets_resume() {
    resumes(&|| interleaved(&range(0, 9), "InterleaveDataset"));
    resumes(&|| {
        let sliding = on(&range(0, 9)).int("size", 3).int("shift", 2).int("stride", 1);
        let windows = sliding.flag("drop_remainder", false).make("WindowDataset");
        on(&windows).function("f", "same").make("FlatMapDataset")
    });
    resumes(&|| {
        let keyed = on(&range(0, 14)).function("key_func", "falling_key");
        let sized = keyed.function("window_size_func", "three");
        sized.function("reduce_func", "batch_window").make("GroupByWindowDataset")
    });
}

#[test]
fn files_resume_within_a_file() {
    let dir = tempfile::tempdir().unwrap();
    let files = super::files::reading(&dir, &[b"1\r\n2\r\n3\r\n", b"", b"4\r\n5\r\n6\r\n"]);
    let text = files.giving(&[DType::String]);
    let fixed = text.clone().int("header_bytes", 1).int("record_bytes", 2).int("footer_bytes", 2);
    resumes(&|| text.make("TextLineDataset"));
    resumes(&|| {
        on(&fixed.make("FixedLengthRecordDataset"))
            .giving(&[DType::String])
            .make("IgnoreErrorsDataset")
    });
}

#[test]
fn a_file_cache_that_was_interrupted_is_never_taken_for_whole() {
    let dir = tempfile::tempdir().unwrap();
    let name = dir.path().join("cache");
    let cached = on(&range(0, 4)).text("filename", name.to_str().unwrap()).make("CacheDataset");
    let first = iterating(&cached);
    first.make("IteratorGetNext");
    let saved = first.make("SerializeIterator");
    assert_eq!(rest(&restored(&cached, saved.clone()).unwrap()), ["1", "2", "3"]);
    assert_eq!(elements(&cached), "0 1 2 3");
    drop(first);
    assert!(!name.with_extension("index").exists());
    assert_eq!(elements(&cached), "0 1 2 3");
    assert!(name.with_extension("index").exists());
    assert_eq!(rest(&restored(&cached, saved).unwrap()), ["1", "2", "3"]);
}

/// TensorFlow 2.19.1 saved each after four elements, with its default rewrites: a fused map and
/// batch, a fused shuffle and repeat with several epochs in its buffer, and an added prefetch.
#[test]
fn what_tensorflow_saved_is_restored() {
    let cases = [
        ("training", training as fn() -> Tensor),
        ("epochs", epochs),
        ("interleave", || interleaved(&range(0, 12), "ParallelInterleaveDatasetV3")),
    ];
    for (name, make) in cases {
        let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/src/tests/saved_by_tensorflow");
        let saved = Reader::open(&std::path::Path::new(folder).join(name)).unwrap().read(b"it");
        let again = restored(&make(), saved.unwrap()).unwrap();
        assert_eq!(rest(&again), rest(&iterating(&make()))[4..], "{name}");
    }
}

#[test]
fn a_stage_of_tensorflows_without_keys_has_ended_only_if_its_consumer_says_so() {
    for (is_empty, want) in [(0i64, 2), (1, 0)] {
        let metadata = b"Iterator::Root::BatchV2@@input_impl_empty".into();
        let saved = EncodedVariant::new("tensorflow::Iterator", metadata, vec![scalar(is_empty)]);
        let again = restored(&batches(&range(0, 4), 2), vector([Object::new(saved)])).unwrap();
        assert_eq!(rest(&again).len(), want);
    }
}

#[test]
fn a_checkpoint_of_another_pipeline_leaves_the_iterator_as_it_was() {
    let saved = iterating(&training()).make("SerializeIterator");
    let other = iterating(&taken(&range(0, 9), 3)).with("serialized", saved);
    other.make("IteratorGetNext");
    let error = other.run("DeserializeIterator").unwrap_err();
    assert!(error.message().contains("has Prefetch where the dataset has Take"), "{error}");
    assert_eq!(rest(&other), ["1", "2"]);
    assert!(restored(&range(0, 3), range(0, 3)).is_err());
}

#[test]
fn no_false_number_in_a_checkpoint_does_harm() {
    let make = || interleaved(&shuffled(&range(0, 9), 3, 1), "ParallelInterleaveDatasetV3");
    let iterator = iterating(&make());
    iterator.make("IteratorGetNext");
    let saved = iterator.make("SerializeIterator");
    let variants = saved.data::<Object>().unwrap();
    let mut refused = 0;
    for (index, variant) in variants.iter().enumerate() {
        let encoded = variant.encoded().unwrap();
        for (place, number) in (0..encoded.tensors.len()).flat_map(|it| [(it, -1), (it, 1 << 20)]) {
            let (mut changed, mut all) = (encoded.clone().into_owned(), variants.to_vec());
            changed.tensors[place] = scalar::<i64>(number);
            all[index] = Object::new(changed);
            match restored(&make(), vector(all)) {
                Ok(again) => assert!(!rest(&again).contains(&"Internal".into())),
                Err(_) => refused += 1,
            }
        }
    }
    assert!(refused > 20, "{refused}");
}

#[test]
fn a_symbolic_checkpoint_refuses_a_stage_that_keeps_its_data() {
    let saved = |input: &Tensor| {
        let options = on(input).attr("serialized_options", AttrValue::String(vec![8 << 3, 1]));
        iterating(&options.make("OptionsDataset")).run("SerializeIterator").map(drop)
    };
    assert!(saved(&batches(&range(0, 9), 2)).is_ok());
    let error = saved(&on(&range(0, 9)).make("UniqueDataset")).unwrap_err();
    assert_eq!(error.code(), ff_tensor::Code::Unimplemented);
}
