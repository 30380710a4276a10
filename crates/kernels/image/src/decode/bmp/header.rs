//! The headers of Windows and OS/2, and the palette or masks that follow them.

use ff_tensor::{Result, invalid, require};

const FILE_HEADER_BYTES: usize = 14;
/// The header of OS/2 1.x, whose sizes have 16 bits and whose colours have 3 bytes.
const CORE_HEADER_BYTES: usize = 12;
/// The first version of the header that holds an alpha mask.
const V3_HEADER_BYTES: usize = 56;
const MAX_HEADER_BYTES: usize = 124;

const UNCOMPRESSED: u32 = 0;
const RLE8: u32 = 1;
const RLE4: u32 = 2;
const BITFIELDS: u32 = 3;
const ALPHA_BITFIELDS: u32 = 6;

/// What a stored pixel means.
pub enum Colours {
    /// An index into these 256 colours.
    Palette(Vec<[u8; 4]>),
    Bgr,
    Bgra,
    /// The bits of red, green, blue and alpha.
    Masks([u32; 4]),
}

pub struct Header {
    /// The offset of the pixels.
    pub start: usize,
    pub width: usize,
    pub height: usize,
    pub is_top_down: bool,
    pub bits: usize,
    pub is_run_length: bool,
    pub colours: Colours,
}

/// Shorter headers lack the later fields, which are then 0.
fn field(header: &[u8], at: usize) -> u32 {
    header.get(at..).and_then(<[u8]>::first_chunk).map_or(0, |&bytes| u32::from_le_bytes(bytes))
}

fn greys() -> Colours {
    Colours::Palette((0..=u8::MAX).map(|grey| [grey, grey, grey, u8::MAX]).collect())
}

impl Header {
    pub fn read(file: &[u8]) -> Result<Header> {
        require!(file.len() >= 32, "Incomplete bmp content: {} bytes", file.len())?;
        let height = field(file, 22) as i32;
        let mut header = Header {
            start: field(file, 10) as usize,
            width: (field(file, 18) as i32).max(0) as usize,
            height: height.unsigned_abs() as usize,
            is_top_down: height < 0,
            bits: usize::from(field(file, 28) as u16) / 8 * 8,
            is_run_length: false,
            colours: Colours::Bgr,
        };
        // TensorFlow reads only these fields. If they account for the file's length exactly, it
        // ignores any palette or masks, and models were trained on what it gave.
        let pixel_bytes = header.stride().checked_mul(header.height);
        let is_exact = pixel_bytes.is_some() && pixel_bytes == file.len().checked_sub(header.start);
        match header.bits {
            8 if is_exact => header.colours = greys(),
            24 if is_exact => {}
            32 if is_exact => header.colours = Colours::Bgra,
            _ => header.read_in_full(file)?,
        }
        Ok(header)
    }

    /// The bytes of an uncompressed row, with its padding.
    pub fn stride(&self) -> usize {
        (self.width * self.bits).div_ceil(32) * 4
    }

    /// The channels that the image has unless others are asked for.
    pub fn channels(&self) -> usize {
        let is_grey = |&[red, green, blue, _]: &[u8; 4]| red == green && green == blue;
        match &self.colours {
            Colours::Palette(colours) if self.bits == 8 && colours.iter().all(is_grey) => 1,
            Colours::Masks([.., alpha]) if *alpha != 0 => 4,
            _ if self.bits == 32 => 4,
            _ => 3,
        }
    }

    fn read_in_full(&mut self, file: &[u8]) -> Result<()> {
        let size = field(file, FILE_HEADER_BYTES) as usize;
        require!(
            (CORE_HEADER_BYTES..=MAX_HEADER_BYTES).contains(&size),
            "Invalid BMP data: no version of its header has {size} bytes"
        )?;
        let end = FILE_HEADER_BYTES + size;
        let preamble = file.get(..self.start).filter(|preamble| preamble.len() >= end);
        let preamble = preamble.ok_or_else(|| {
            let (start, len) = (self.start, file.len());
            invalid!("Invalid BMP data: its pixels start at {start}, outside bytes {end} to {len}")
        })?;
        let (fields, mut table) = preamble.split_at(end);
        let short = |at: usize| usize::from(u16::from_le_bytes([file[at], file[at + 1]]));
        let is_core = size == CORE_HEADER_BYTES;
        if is_core {
            self.width = short(18);
            self.height = short(20);
            self.is_top_down = false;
        }
        self.bits = short(if is_core { 24 } else { 28 });

        let entry_bytes = if is_core { 3 } else { 4 };
        let count = match field(fields, 46) as usize {
            0 => 1 << self.bits.min(8),
            count => count,
        };
        // Some writers leave the palette out of the offset. The length shows it, but for padding.
        let spare = file.len().saturating_sub(self.stride().saturating_mul(self.height));
        if self.bits <= 8 && table.is_empty() && spare + 3 >= end + count * entry_bytes {
            self.start = file.len().min(end + count * entry_bytes);
            table = &file[end..self.start];
        }

        let compression = field(fields, 30);
        self.is_run_length = matches!(compression, RLE8 | RLE4);
        self.colours = match (compression, self.bits) {
            (UNCOMPRESSED | RLE8, 8) if table.is_empty() => greys(),
            (UNCOMPRESSED, 1 | 2 | 4 | 8) | (RLE8, 8) | (RLE4, 4) => {
                palette(table, entry_bytes, count)?
            }
            (UNCOMPRESSED, 16) => Colours::Masks([0x7c00, 0x03e0, 0x001f, 0]),
            (UNCOMPRESSED, 24) => Colours::Bgr,
            (UNCOMPRESSED, 32) => Colours::Bgra,
            (BITFIELDS | ALPHA_BITFIELDS, 16 | 32) => {
                let [red, green, blue, alpha] = [54, 58, 62, 66].map(|at| field(preamble, at));
                require!(
                    red | green | blue != 0,
                    "Invalid BMP data: its colour masks are missing"
                )?;
                let has_alpha = size >= V3_HEADER_BYTES || compression == ALPHA_BITFIELDS;
                Colours::Masks([red, green, blue, if has_alpha { alpha } else { 0 }])
            }
            (_, bits) => {
                return Err(invalid!(
                    "a BMP of {bits} bits to a pixel with compression {compression} cannot be \
                     read: it must be uncompressed, or have run lengths or bitfields"
                ));
            }
        };
        Ok(())
    }
}

/// Indices past the last colour are black, as in browsers.
fn palette(table: &[u8], entry_bytes: usize, count: usize) -> Result<Colours> {
    require!(table.len() >= entry_bytes, "Invalid BMP data: its palette is missing")?;
    let mut colours = vec![[0, 0, 0, u8::MAX]; 256];
    let entries = table.chunks_exact(entry_bytes).take(count);
    for (colour, entry) in colours.iter_mut().zip(entries) {
        *colour = [entry[2], entry[1], entry[0], u8::MAX];
    }
    Ok(Colours::Palette(colours))
}
