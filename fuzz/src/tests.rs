use std::path::Path;

use arbitrary::Unstructured;
use ff_framework::testing::noise;

use crate::{call, mutate};

#[test]
fn every_seed_is_accepted() {
    type Target = fn(&[u8]) -> bool;
    let targets: [(&str, Target); 14] = [
        ("attribute_specs", crate::attribute_specs),
        ("bert_normalizers", crate::bert_normalizers),
        ("checkpoint_tables", crate::checkpoint_tables),
        ("device_names", crate::device_names),
        ("example_records", crate::example_records),
        ("fast_sentencepiece_decoders", crate::fast_sentencepiece_decoders),
        ("fast_sentencepiece_encoders", crate::fast_sentencepiece_encoders),
        ("forests", crate::forests),
        ("graph_import", crate::graph_import),
        ("media_files", crate::media_files),
        ("phrase_models", crate::phrase_models),
        ("sentencepiece_models", crate::sentencepiece_models),
        ("stablehlo_modules", crate::stablehlo_modules),
        ("wordpiece_models", crate::wordpiece_models),
    ];
    for (name, target) in targets {
        for seed in Path::new(env!("CARGO_MANIFEST_DIR"))
            .join("seeds")
            .join(name)
            .read_dir()
            .unwrap()
            .flatten()
        {
            assert!(target(&std::fs::read(seed.path()).unwrap()), "{:?}", seed.path());
        }
        assert!(!target(b"\xff\xff"), "{name}");
    }
}

#[test]
fn valid_calls_succeed() {
    for line in mutate::VALID_CALLS.iter() {
        assert_eq!(call::run(line).err(), None, "{line}");
    }
}

#[test]
fn spoiled_calls_get_a_result_or_an_error() {
    let mut accepted = 0;
    for (seed, valid) in mutate::VALID_CALLS.iter().enumerate() {
        // Nothing caps this process's memory, so sizes of a few gigabytes would really be
        // allocated.
        let spoiled =
            mutate::spoil(valid, &mut Unstructured::new(noise([16], seed as u64).bytes().unwrap()))
                .unwrap();
        accepted += usize::from(call::run(&spoiled.replace("2147483647", "7")).is_ok());
    }
    assert!((100..mutate::VALID_CALLS.len() - 100).contains(&accepted), "{accepted}");
}

#[test]
fn calls_that_once_failed_give_their_status() {
    for line in include_str!("../calls/findings.txt").lines() {
        let (want, line) = line.split_once(' ').unwrap();
        let got =
            call::run(line).map_or_else(|error| format!("{:?}", error.code()), |_| "Ok".to_owned());
        assert_eq!(got, want, "{line}");
    }
}
