//! ICU's names for the encodings, which TensorFlow uses.

use ff_tensor::{Result, invalid, status};

use super::charsets;
use super::encoding::ByteOrder::{Big, Little, Marked};
use super::encoding::Encoding::{self, Bytes, Iso2022Jp, Legacy, Utf8, Utf16, Utf32};

/// Each name is as `plain` gives it.
#[rustfmt::skip]
static NAMES: &[(Encoding, &str)] = &[
    (Utf8,
        "utf8 ibm1208 ibm1209 ibm5304 ibm5305 ibm13496 ibm13497 ibm17592 ibm17593 windows65001 \
         cp1208 xutf8j unicode11utf8 unicode20utf8"),
    (Utf16(Marked), "utf16 iso10646ucs2 ibm1204 ibm1205 unicode csunicode ucs2"),
    (Utf16(Big),
        "utf16be unicodebigunmarked ibm1200 ibm1201 ibm13488 ibm13489 ibm17584 ibm17585 ibm21680 \
         ibm21681 ibm25776 ibm25777 ibm29872 ibm29873 ibm61955 ibm61956 windows1201 cp1200 \
         cp1201 utf16bigendian utf16oppositeendian"),
    (Utf16(Little),
        "utf16le unicodelittleunmarked ibm1202 ibm1203 ibm13490 ibm13491 ibm17586 ibm17587 \
         ibm21682 ibm21683 ibm25778 ibm25779 ibm29874 ibm29875 utf16littleendian windows1200 \
         utf16platformendian"),
    (Utf32(Marked), "utf32 iso10646ucs4 ibm1236 ibm1237 csucs4 ucs4"),
    (Utf32(Big), "utf32be utf32bigendian ibm1232 ibm1233 ibm9424 utf32oppositeendian"),
    (Utf32(Little), "utf32le utf32littleendian ibm1234 ibm1235 utf32platformendian"),
    (Bytes { highest: 0x7f },
        "usascii ascii ansix341968 ansix341986 iso646irv1991 iso646irv1983 iso646us us csascii \
         isoir6 cp367 ascii7 646 windows20127 ibm367"),
    (Bytes { highest: 0xff },
        "iso88591 ibm819 cp819 latin1 88591 csisolatin1 isoir100 iso885911987 l1 819"),
    (Legacy(&charsets::ISO_8859_2),
        "iso88592 ibm912 iso885921987 latin2 csisolatin2 isoir101 l2 88592 cp912 912 \
         windows28592"),
    (Legacy(&charsets::ISO_8859_3),
        "iso88593 ibm913 iso885931988 latin3 csisolatin3 isoir109 l3 88593 cp913 913 \
         windows28593"),
    (Legacy(&charsets::ISO_8859_4),
        "iso88594 ibm914 latin4 csisolatin4 isoir110 iso885941988 l4 88594 cp914 914 \
         windows28594"),
    (Legacy(&charsets::ISO_8859_5),
        "iso88595 ibm915 cyrillic csisolatincyrillic isoir144 iso885951988 88595 cp915 915 \
         windows28595"),
    (Legacy(&charsets::ISO_8859_6),
        "iso88596 ibm1089 arabic csisolatinarabic isoir127 iso885961987 ecma114 asmo708 88596 \
         cp1089 1089 windows28596 iso88596i iso88596e xiso88596s"),
    (Legacy(&charsets::ISO_8859_7),
        "iso88597 ibm9005 88597 greek greek8 elot928 ecma118 csisolatingreek isoir126 \
         iso885971987 windows28597 suneugreek"),
    (Legacy(&charsets::ISO_8859_8),
        "iso88598 ibm5012 hebrew csisolatinhebrew isoir138 iso885981988 iso88598i iso88598e \
         88598 windows28598 hebrew8"),
    (Legacy(&charsets::ISO_8859_9),
        "iso88599 ibm920 latin5 csisolatin5 isoir148 iso885991989 l5 88599 cp920 920 \
         windows28599 ecma128 turkish8 turkish"),
    (Legacy(&charsets::ISO_8859_10), "iso885910 isoir157 l6 iso8859101992 csisolatin6 latin6"),
    (Legacy(&charsets::ISO_8859_11), "iso885911 thai8"),
    (Legacy(&charsets::ISO_8859_13), "iso885913 ibm921 885913 windows28603 cp921 921"),
    (Legacy(&charsets::ISO_8859_14), "iso885914 isoir199 iso8859141998 latin8 isoceltic l8"),
    (Legacy(&charsets::ISO_8859_15),
        "iso885915 ibm923 latin9 l9 885915 latin0 csisolatin0 csisolatin9 iso885915fdis cp923 \
         923 windows28605"),
    (Legacy(&charsets::WINDOWS_1250), "windows1250 ibm5346 cp1250"),
    (Legacy(&charsets::WINDOWS_1251), "windows1251 ibm5347 cp1251 ansi1251"),
    (Legacy(&charsets::WINDOWS_1252), "windows1252 ibm5348 cp1252"),
    (Legacy(&charsets::WINDOWS_1253), "windows1253 ibm5349 cp1253"),
    (Legacy(&charsets::WINDOWS_1254), "windows1254 ibm5350 cp1254"),
    (Legacy(&charsets::WINDOWS_1255), "windows1255 ibm9447 cp1255"),
    (Legacy(&charsets::WINDOWS_1256), "windows1256 ibm9448 cp1256 xwindows1256s"),
    (Legacy(&charsets::WINDOWS_1257), "windows1257 ibm9449 cp1257"),
    (Legacy(&charsets::WINDOWS_1258), "windows1258 ibm5354 cp1258"),
    (Legacy(&charsets::WINDOWS_874), "windows874 tis620 ms874"),
    (Legacy(&charsets::IBM866), "ibm866 cp866 866 csibm866 windows866"),
    (Legacy(&charsets::KOI8_R), "koi8r ibm878 koi8 cskoi8r windows20866 cp878"),
    (Legacy(&charsets::KOI8_U), "koi8u ibm1168 windows21866"),
    (Legacy(&charsets::MACINTOSH), "macintosh mac csmacintosh windows10000 macroman"),
    (Legacy(&charsets::MAC_CYRILLIC), "windows10007 maccyrillic maccy xmacukraine"),
    (Legacy(&charsets::SHIFT_JIS),
        "shiftjis mskanji csshiftjis windows31j cswindows31j xmscp932 cp932 windows932 cp943c \
         ibm943c ms932 pck sjis xms932213 xjisautodetect"),
    (Legacy(&charsets::EUC_JP),
        "eucjp extendedunixcodepackedformatforjapanese cseucpkdfmtjapanese eucjis ujis"),
    (Legacy(&charsets::GB2312), "gb2312 ibm1383 csgb2312 cp1383 1383 euccn ibmeuccn hp15cn"),
    (Legacy(&charsets::GBK), "gbk cp936 ms936 windows936"),
    (Legacy(&charsets::GB18030), "gb18030 ibm1392 windows54936"),
    (Legacy(&charsets::BIG5), "big5 csbig5 windows950 ms950"),
    (Legacy(&charsets::BIG5_HKSCS), "big5hkscs ibm1375 big5hk hkscsbig5"),
    (Legacy(&charsets::EUC_KR), "euckr ibm970 windows51949 cseuckr ibmeuckr 5601 cp970 970"),
    (Legacy(&charsets::WINDOWS_949),
        "windows949 ksc56011987 ksc56011989 ksc5601 csksc56011987 korean isoir149 ms949"),
    (Iso2022Jp, "iso2022jp csiso2022jp xwindowsiso2022jp xwindows50220"),
];

/// The names of the other encodings that TensorFlow reads begin with a digit, or one of these.
const UNSUPPORTED: &str = "adobe big5 bocu ccsid cesu chinese cns compound cp cs dos ebcdic euc gb \
    gsm hkbig5 hp hz ibm imap iscii iso jis ksc lmbcs mac ms pc r8 roman8 scsu shiftjis sjis tis \
    unicode utf7 utf16 utf32 windows";

impl Encoding {
    /// An empty name stands for UTF-8. Any name may have `x-` before it.
    pub fn named(name: &str) -> Result<Encoding> {
        let plain = plain(name);
        let bare = plain.strip_prefix('x').unwrap_or(&plain);
        let is_it = |known: &str| known == plain || known == bare;
        match NAMES.iter().find(|(_, names)| names.split(' ').any(is_it)) {
            Some(&(encoding, _)) => Ok(encoding),
            None if name.is_empty() => Ok(Utf8),
            None if bare.starts_with(|first: char| first.is_ascii_digit())
                || UNSUPPORTED.split(' ').any(|family| bare.starts_with(family)) =>
            {
                Err(status!(Unimplemented, "ferroflow does not read the encoding {name}"))
            }
            None => Err(invalid!("Could not create converter for input encoding: {name}")),
        }
    }
}

/// Without case, punctuation, or the leading zeros of numbers.
fn plain(name: &str) -> String {
    let mut plain = String::new();
    let mut is_in_number = false;
    for (at, byte) in name.bytes().enumerate() {
        let is_padding = byte == b'0'
            && !is_in_number
            && name.as_bytes().get(at + 1).is_some_and(u8::is_ascii_digit);
        if byte.is_ascii_alphanumeric() && !is_padding {
            plain.push(byte.to_ascii_lowercase().into());
        }
        is_in_number = byte.is_ascii_digit() && !is_padding;
    }
    plain
}
