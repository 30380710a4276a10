//! Reads gzip streams whose headers have names and comments of any length. flate2 keeps those in
//! memory, and so refuses long ones.

use std::io::{self, BufRead, Chain, ErrorKind, Read};

use flate2::Crc;
use flate2::bufread::GzDecoder;

/// What flate2 is shown in place of each header: the magic number and the method, and no flags.
const BARE_HEADER: [u8; 10] = [0x1f, 0x8b, 8, 0, 0, 0, 0, 0, 0, 0];
const HAS_CHECKSUM: u8 = 1 << 1;
const HAS_EXTRA: u8 = 1 << 2;
const HAS_NAME: u8 = 1 << 3;
const HAS_COMMENT: u8 = 1 << 4;
const RESERVED_FLAGS: u8 = 0xe0;

/// The contents of each member in turn. A stream that is cut short gives `UnexpectedEof`.
pub struct GzipReader<R> {
    state: State<R>,
}

enum State<R> {
    BeforeHeader(R),
    InMember(Box<GzDecoder<Chain<&'static [u8], R>>>),
    Failed,
}

impl<R: BufRead> GzipReader<R> {
    pub fn new(stored: R) -> GzipReader<R> {
        GzipReader { state: State::BeforeHeader(stored) }
    }
}

impl<R: BufRead> Read for GzipReader<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            match std::mem::replace(&mut self.state, State::Failed) {
                State::BeforeHeader(mut stored) => {
                    if stored.fill_buf()?.is_empty() {
                        self.state = State::BeforeHeader(stored);
                        return Ok(0);
                    }
                    Header { stored: &mut stored, crc: Crc::new() }.skip()?;
                    let member = GzDecoder::new(BARE_HEADER.as_slice().chain(stored));
                    self.state = State::InMember(Box::new(member));
                }
                State::InMember(mut member) => {
                    let len = member.read(buffer)?;
                    if len > 0 || buffer.is_empty() {
                        self.state = State::InMember(member);
                        return Ok(len);
                    }
                    self.state = State::BeforeHeader(member.into_inner().into_inner().1);
                }
                State::Failed => return Ok(0),
            }
        }
    }
}

struct Header<'a> {
    stored: &'a mut dyn BufRead,
    crc: Crc,
}

impl Header<'_> {
    fn next<const N: usize>(&mut self) -> io::Result<[u8; N]> {
        let mut bytes = [0; N];
        self.stored.read_exact(&mut bytes)?;
        self.crc.update(&bytes);
        Ok(bytes)
    }

    fn skip(mut self) -> io::Result<()> {
        let damaged = |what| Err(io::Error::new(ErrorKind::InvalidInput, what));
        let fixed: [u8; 10] = self.next()?;
        let flags = fixed[3];
        if fixed[..3] != BARE_HEADER[..3] || flags & RESERVED_FLAGS != 0 {
            return damaged("invalid gzip header");
        }
        if flags & HAS_EXTRA != 0 {
            for _ in 0..u16::from_le_bytes(self.next()?) {
                self.next::<1>()?;
            }
        }
        for text in [HAS_NAME, HAS_COMMENT] {
            while flags & text != 0 && self.next()? != [0] {}
        }
        let checksum = self.crc.sum() as u16;
        if flags & HAS_CHECKSUM != 0 && u16::from_le_bytes(self.next()?) != checksum {
            return damaged("the gzip header does not match its checksum");
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn member(flags: u8, fields: &[u8]) -> Vec<u8> {
        let mut plain = Vec::new();
        let level = flate2::Compression::fast();
        flate2::read::GzEncoder::new(&b"text"[..], level).read_to_end(&mut plain).unwrap();
        let mut file = [&plain[..3], &[flags], &plain[4..10], fields].concat();
        if flags & HAS_CHECKSUM != 0 {
            let mut crc = Crc::new();
            crc.update(&file);
            file.extend((crc.sum() as u16).to_le_bytes());
        }
        [&file, &plain[10..]].concat()
    }

    #[test]
    fn headers_of_any_length_are_checked_and_skipped() {
        let long = [vec![b'n'; 70_000], vec![0]].concat();
        let every_flag = HAS_CHECKSUM | HAS_EXTRA | HAS_NAME | HAS_COMMENT;
        let full = member(every_flag, &[b"\x02\0\0x", &long[..], &long].concat());
        let changed = |at: usize| {
            let mut file = full.clone();
            file[at] ^= 1;
            file
        };
        let cases = [
            ("a long name", member(HAS_NAME, &long), Ok("text")),
            ("two members", [member(0, b""), full.clone()].concat(), Ok("texttext")),
            ("a cut name", full[..100].to_vec(), Err(ErrorKind::UnexpectedEof)),
            ("a changed name", changed(100), Err(ErrorKind::InvalidInput)),
            ("a changed trailer", changed(full.len() - 5), Err(ErrorKind::InvalidInput)),
            ("a reserved flag", member(0x20, b""), Err(ErrorKind::InvalidInput)),
        ];
        for (name, file, want) in cases {
            let got = io::read_to_string(GzipReader::new(&file[..]));
            assert_eq!(got.as_deref().map_err(io::Error::kind), want, "{name}");
        }
    }
}
