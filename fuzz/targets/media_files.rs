#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    ff_fuzz::media_files(bytes);
});
