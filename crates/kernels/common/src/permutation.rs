//! A seeded permutation of indices that needs no memory.

/// The bits that vary the keys of successive rounds of the Simon cipher.
const KEY_SEQUENCE: u64 = 0x7369_f885_192c_0ef5;

/// Encrypts `index` with Beaulieu and others' Simon cipher, again and again until it is at most
/// `last`.
pub fn permute(index: u64, seed: [u32; 3], last: u64, rounds: usize) -> u64 {
    let bits = ((last as f64).log2().ceil() as u32).div_ceil(2).max(8);
    let mask = (1u64 << bits) - 1;
    let left = |word: u64, by: u32| (word << by | word >> (bits - by)) & mask;
    let mix = |word: u64| left(word, 1) & left(word, 8) ^ left(word, 2);
    let mut keys = seed.map(|word| u64::from(word) & mask).to_vec();
    for round in 0..rounds - 3 {
        let bit = (KEY_SEQUENCE & mask).unbounded_shr(round as u32) & 1;
        let latest = keys[round + 2];
        keys.push(mask & !3 ^ bit ^ keys[round] ^ left(latest, bits - 3) ^ left(latest, bits - 4));
    }
    let mut high = index >> bits & mask;
    let mut low = index & mask;
    loop {
        for pair in keys.chunks_exact(2) {
            high ^= mix(low) ^ pair[0];
            low ^= mix(high) ^ pair[1];
        }
        if high << bits | low <= last {
            return high << bits | low;
        }
    }
}
