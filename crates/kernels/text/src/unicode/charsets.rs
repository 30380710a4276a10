//! The encodings from before Unicode, each as encoding_rs's table and ICU's departures from it.
//! Most of those put cells for users' own characters in the private use area.

use encoding_rs as web;

use super::legacy::{ByteSet, Charset, EUC_CELLS, Run, UNASSIGNED};

const C1_CONTROLS: Run = (0x80, 0x9f, 0x80);

const HIGH: ByteSet = &[(0x81, 0xfe)];
const EUC_TRAILS: ByteSet = &[(0xa0, 0xff)];
const WIDE_TRAILS: ByteSet = &[(0x40, 0x7e), (0x80, 0xfe)];
const SHIFT_JIS_TRAILS: ByteSet = &[(0x40, 0x7e), (0x80, 0xfc)];
const BIG5_CELLS: ByteSet = &[(0x40, 0x7e), (0xa1, 0xfe)];

pub static ISO_8859_2: Charset = Charset::single_bytes(&web::ISO_8859_2_INIT, &[]);
pub static ISO_8859_3: Charset = Charset::single_bytes(&web::ISO_8859_3_INIT, &[]);
pub static ISO_8859_4: Charset = Charset::single_bytes(&web::ISO_8859_4_INIT, &[]);
pub static ISO_8859_5: Charset = Charset::single_bytes(&web::ISO_8859_5_INIT, &[]);
pub static ISO_8859_6: Charset = Charset::single_bytes(&web::ISO_8859_6_INIT, &[]);
pub static ISO_8859_7: Charset = Charset::single_bytes(&web::ISO_8859_7_INIT, &[]);
pub static ISO_8859_8: Charset = Charset::single_bytes(&web::ISO_8859_8_INIT, &[]);
pub static ISO_8859_9: Charset = Charset::single_bytes(&web::WINDOWS_1254_INIT, &[C1_CONTROLS]);
pub static ISO_8859_10: Charset = Charset::single_bytes(&web::ISO_8859_10_INIT, &[]);
pub static ISO_8859_11: Charset = Charset::single_bytes(&web::WINDOWS_874_INIT, &[C1_CONTROLS]);
pub static ISO_8859_13: Charset = Charset::single_bytes(&web::ISO_8859_13_INIT, &[]);
pub static ISO_8859_14: Charset = Charset::single_bytes(&web::ISO_8859_14_INIT, &[]);
pub static ISO_8859_15: Charset = Charset::single_bytes(&web::ISO_8859_15_INIT, &[]);
pub static WINDOWS_1250: Charset = Charset::single_bytes(&web::WINDOWS_1250_INIT, &[]);
pub static WINDOWS_1251: Charset = Charset::single_bytes(&web::WINDOWS_1251_INIT, &[]);
pub static WINDOWS_1252: Charset = Charset::single_bytes(&web::WINDOWS_1252_INIT, &[]);
pub static WINDOWS_1253: Charset =
    Charset::single_bytes(&web::WINDOWS_1253_INIT, &[(0xaa, 0xaa, 0xaa)]);
pub static WINDOWS_1254: Charset = Charset::single_bytes(&web::WINDOWS_1254_INIT, &[]);
pub static WINDOWS_1255: Charset =
    Charset::single_bytes(&web::WINDOWS_1255_INIT, &[(0xca, 0xca, UNASSIGNED)]);
pub static WINDOWS_1256: Charset = Charset::single_bytes(&web::WINDOWS_1256_INIT, &[]);
pub static WINDOWS_1257: Charset = Charset::single_bytes(&web::WINDOWS_1257_INIT, &[]);
pub static WINDOWS_1258: Charset = Charset::single_bytes(&web::WINDOWS_1258_INIT, &[]);
pub static WINDOWS_874: Charset =
    Charset::single_bytes(&web::WINDOWS_874_INIT, &[(0xdb, 0xde, 0xf8c1), (0xfc, 0xff, 0xf8c5)]);
/// IBM's code pages for PCs exchange three control characters, as its Shift JIS does.
pub static IBM866: Charset = Charset::single_bytes(
    &web::IBM866_INIT,
    &[(0x1a, 0x1a, 0x1c), (0x1c, 0x1c, 0x7f), (0x7f, 0x7f, 0x1a)],
);
pub static KOI8_R: Charset = Charset::single_bytes(&web::KOI8_R_INIT, &[]);
pub static KOI8_U: Charset =
    Charset::single_bytes(&web::KOI8_U_INIT, &[(0xae, 0xae, 0x255d), (0xbe, 0xbe, 0x256c)]);
pub static MACINTOSH: Charset = Charset::single_bytes(&web::MACINTOSH_INIT, &[]);
pub static MAC_CYRILLIC: Charset = Charset::single_bytes(&web::X_MAC_CYRILLIC_INIT, &[]);

#[rustfmt::skip]
pub static SHIFT_JIS: Charset = Charset {
    table: &web::SHIFT_JIS_INIT,
    leads: &[(0x81, 0x9f), (0xe0, 0xfc)],
    trails: SHIFT_JIS_TRAILS,
    cells: SHIFT_JIS_TRAILS,
    runs: &[
        (0x1a, 0x1a, 0x1c), (0x1c, 0x1c, 0x7f), (0x7f, 0x7f, 0x1a), (0x80, 0x80, UNASSIGNED),
    ],
};

#[rustfmt::skip]
pub static EUC_JP: Charset = Charset {
    table: &web::EUC_JP_INIT,
    leads: &[(0x8e, 0x8f), (0xa1, 0xfe)],
    trails: EUC_TRAILS,
    cells: EUC_CELLS,
    runs: &[
        (0x80, 0x8d, 0x80), (0x90, 0x9f, 0x90), (0x8ee0, 0x8ee1, 0xa2), (0x8ee2, 0x8ee2, 0xac),
        (0x8ff3a1, 0x8ff3aa, 0x2170), (0x8ff3ab, 0x8ff3b4, 0x2160), (0x8ff3b7, 0x8ff3b7, 0x3231),
    ],
};

#[rustfmt::skip]
pub static GB2312: Charset = Charset {
    table: &web::GBK_INIT,
    leads: EUC_CELLS,
    trails: EUC_TRAILS,
    cells: EUC_CELLS,
    runs: &[
        (0x80, 0x8d, 0x80), (0x90, 0x9f, 0x90), (0xa1a4, 0xa1a4, 0x30fb), (0xa1aa, 0xa1aa, 0x2015),
        (0xa2a1, 0xa2b0, 0xe000), (0xa2e3, 0xa2e4, 0xe010), (0xa2ef, 0xa2f0, 0xe012),
        (0xa2fd, 0xa2fe, 0xe014), (0xa3a7, 0xa3a7, 0xb4), (0xa4f4, 0xa4fe, 0xe016),
        (0xa5f7, 0xa5fe, 0xe021), (0xa6b9, 0xa6c0, 0xe029), (0xa6d9, 0xa6fe, 0xe031),
        (0xa7c2, 0xa7d0, 0xe057), (0xa7f2, 0xa7fe, 0xe066), (0xa8bb, 0xa8c4, 0xe073),
        (0xa8ea, 0xa9a3, 0xe07d), (0xa9f0, 0xaffe, 0xe095), (0xd7fa, 0xd7fe, 0xe2d8),
        (0xf8a1, 0xfedf, 0xe2dd), (0xfee0, 0xfee9, 0x2170), (0xfeea, 0xfeea, 0xffe2),
        (0xfeeb, 0xfeeb, 0xffe4), (0xfeec, 0xfeec, 0xff07), (0xfeed, 0xfeed, 0x30fc),
        (0xfeee, 0xfeee, 0xf83d), (0xfeef, 0xfef0, 0x309b), (0xfef1, 0xfef2, 0x30fd),
        (0xfef3, 0xfef3, 0x2010), (0xfef4, 0xfef4, 0xf83e), (0xfef5, 0xfef6, 0x3006),
        (0xfef7, 0xfef7, 0x3012), (0xfef8, 0xfef8, 0x3231), (0xfef9, 0xfef9, 0x2121),
        (0xfefa, 0xfefa, 0x2025), (0xfefb, 0xfefc, 0x309d), (0xfefd, 0xfefd, 0x25bd),
        (0xfefe, 0xfefe, 0x25bc),
    ],
};

#[rustfmt::skip]
pub static GBK: Charset = Charset {
    table: &web::GBK_INIT,
    leads: HIGH,
    trails: WIDE_TRAILS,
    cells: WIDE_TRAILS,
    runs: &[
        (0xff, 0xff, 0xf8f5), (0xa2e3, 0xa2e3, 0xe76c), (0xa3a0, 0xa3a0, 0xe5e5),
        (0xa6d9, 0xa6df, 0xe78d), (0xa6ec, 0xa6ed, 0xe794), (0xa6f3, 0xa6f3, 0xe796),
        (0xa8bc, 0xa8bc, 0xe7c7), (0xa8bf, 0xa8bf, 0xe7c8), (0xa989, 0xa995, 0xe7e7),
        (0xfe50, 0xfea0, 0xe815),
    ],
};

pub static GB18030: Charset = Charset {
    table: &web::GB18030_INIT,
    leads: HIGH,
    trails: &[(0x40, 0x7e), (0x80, 0xff)],
    cells: WIDE_TRAILS,
    runs: &[],
};

#[rustfmt::skip]
pub static BIG5: Charset = Charset {
    table: &web::BIG5_INIT,
    leads: HIGH,
    trails: WIDE_TRAILS,
    cells: BIG5_CELLS,
    runs: &[
        (0x80, 0x80, 0x80), (0xff, 0xff, 0xf8f8), (0x8140, 0x8dfe, 0xeeb8),
        (0x8e40, 0xa0fe, 0xe311), (0xa3c0, 0xa3e0, UNASSIGNED), (0xc6a1, 0xc8fe, 0xf6b1),
        (0xf9fe, 0xf9fe, 0x2593), (0xfa40, 0xfefe, 0xe000),
    ],
};

#[rustfmt::skip]
pub static BIG5_HKSCS: Charset = Charset {
    table: &web::BIG5_INIT,
    leads: HIGH,
    trails: &[(0x40, 0x7e), (0x80, 0x80), (0xa1, 0xff)],
    cells: BIG5_CELLS,
    runs: &[
        (0x8140, 0x84fe, 0xeeb8), (0x8840, 0x8844, 0xf303), (0x8846, 0x8846, 0xf309),
        (0x8849, 0x884a, 0xf30c), (0x884d, 0x884d, 0xf310), (0x884f, 0x8852, 0xf312),
        (0x8854, 0x8855, 0xf317), (0x8862, 0x8862, 0xf325), (0x8864, 0x8864, 0xf327),
        (0x88a3, 0x88a3, 0xf344), (0x88a5, 0x88a5, 0xf346), (0x88a9, 0x88aa, 0xf34a),
        (0x8c43, 0x8c43, 0xf57a), (0x8c6d, 0x8c6d, 0xf5a4), (0x8c74, 0x8c74, 0xf5ab),
        (0x8cb7, 0x8cb7, 0xf5cc), (0x8cb9, 0x8cb9, 0xf5ce), (0x8cbb, 0x8cbb, 0xf5d0),
        (0x8cc0, 0x8cc0, 0xf5d5), (0x8cd7, 0x8cd8, 0xf5ec), (0x8cda, 0x8cda, 0xf5ef),
        (0x8ced, 0x8ced, 0xf602), (0x8d48, 0x8d48, 0xf61c), (0xc879, 0xc879, 0xf7e5),
        (0xc8a1, 0xc8a1, 0xf7eb), (0xc8a3, 0xc8a3, 0xf7ed),
    ],
};

#[rustfmt::skip]
pub static EUC_KR: Charset = Charset {
    table: &web::EUC_KR_INIT,
    leads: EUC_CELLS,
    trails: EUC_TRAILS,
    cells: EUC_CELLS,
    runs: &[
        (0x80, 0x8d, 0x80), (0x90, 0x9f, 0x90), (0xa2e6, 0xa2e7, UNASSIGNED),
        (0xc9a1, 0xc9fe, 0xe000), (0xfea1, 0xfefe, 0xe05e),
    ],
};

#[rustfmt::skip]
pub static WINDOWS_949: Charset = Charset {
    table: &web::EUC_KR_INIT,
    leads: HIGH,
    trails: WIDE_TRAILS,
    cells: WIDE_TRAILS,
    runs: &[
        (0x80, 0x80, 0x80), (0xff, 0xff, 0xf8f7), (0xc9a1, 0xc9fe, 0xe000),
        (0xfea1, 0xfefe, 0xe05e),
    ],
};
