//! Tables of op signatures, each a line of text that is parsed when it is first wanted. As
//! constants, their pointers would take megabytes, and the loader would have to fill in each.
//!
//! A line is `NAME INPUT... ; OUTPUT... ; ATTR... ; FLAG...`, less any empty parts at its end.
//!
//! - An argument is `name:TYPE`, `name:of=ATTR` or `name:each=LIST_ATTR`, and then perhaps
//!   `:times=ATTR` and `:ref`.
//! - An attribute is `name:KIND`, and then perhaps `:or=DEFAULT`, `:min=N`, `:in=A,B` and `:recent`.
//!   `:in=#3` stands for one of the table's lists.
//! - Text is percent-encoded, a shape is `?` or like `2x3`, and a vector of uint8 is like `255/0`.

use std::borrow::Cow;
use std::sync::OnceLock;

use ff_tensor::DType;

use crate::op_notation::{arg, attr, each, of};
use crate::{ArgDef, AttrDef, AttrKind, Literal, OpDef};

/// Lines in the order of their names, and a place for what each says.
pub struct OpLines {
    pub lines: &'static [&'static str],
    pub lists: &'static [&'static str],
    pub parsed: &'static [OnceLock<&'static OpDef>],
}

/// The [`OpLines`] of a generated table.
macro_rules! op_lines {
    ($table:ident) => {{
        use std::sync::OnceLock;
        static PARSED: [OnceLock<&$crate::OpDef>; $table::LINES.len()] =
            [const { OnceLock::new() }; $table::LINES.len()];
        $crate::op_lines::OpLines { lines: &$table::LINES, lists: &$table::LISTS, parsed: &PARSED }
    }};
}
pub(crate) use op_lines;

impl OpLines {
    pub fn position(&self, name: &str) -> Option<usize> {
        let name_in = |line: &'static str| line.bytes().take_while(|&byte| byte != b' ');
        self.lines.binary_search_by(|line| name_in(line).cmp(name.bytes())).ok()
    }

    pub fn get(&self, index: usize) -> &'static OpDef {
        self.parsed[index].get().copied().unwrap_or_else(|| {
            let _deferral = ff_pool::fork::defer();
            let parse = || parse(self.lines[index], self.lists).expect("a test parses every line");
            self.parsed[index].get_or_init(|| Box::leak(Box::new(parse())))
        })
    }

    pub fn iter(&'static self) -> impl ExactSizeIterator<Item = &'static OpDef> {
        (0..self.lines.len()).map(|index| self.get(index))
    }
}

type Text = &'static str;

fn parse(line: Text, lists: &[Text]) -> Option<OpDef> {
    let mut parts = line.split(';');
    let mut words = || parts.next().unwrap_or_default().split_ascii_whitespace();
    let mut first = words();
    let mut op = OpDef::new(
        first.next()?,
        kept(first, parse_arg)?,
        kept(words(), parse_arg)?,
        kept(words(), |word| parse_attr(word, lists))?,
    );
    for flag in words() {
        match key_and_value(flag) {
            ("stateful", _) => op.is_stateful = true,
            ("commutative", _) => op.is_commutative = true,
            ("aggregate", _) => op.is_aggregate = true,
            ("uninitialized_input", _) => op.allows_uninitialized_input = true,
            ("distributed", _) => op.is_distributed_communication = true,
            ("deprecated", version) => op.deprecated_in = Some(version.parse().ok()?),
            _ => return None,
        }
    }
    Some(op)
}

/// The items, which last as long as the table.
fn kept<T>(
    words: impl Iterator<Item = Text>,
    parse: impl Fn(Text) -> Option<T>,
) -> Option<&'static [T]> {
    Some(words.map(parse).collect::<Option<Vec<T>>>()?.leak())
}

fn items(list: Text, separator: char) -> impl Iterator<Item = Text> {
    list.split(separator).filter(move |_| !list.is_empty())
}

fn key_and_value(field: Text) -> (Text, Text) {
    field.split_once('=').unwrap_or((field, ""))
}

fn parse_arg(word: Text) -> Option<ArgDef> {
    let mut fields = word.split(':');
    let name = fields.next()?;
    let mut def = match key_and_value(fields.next()?) {
        ("of", type_attr) => of(name, type_attr),
        ("each", list_attr) => each(name, list_attr),
        (dtype, _) => arg(name, parse_dtype(dtype)?),
    };
    for field in fields {
        match key_and_value(field) {
            ("times", number_attr) => def.number_attr = Some(number_attr),
            ("ref", _) => def.is_ref = true,
            _ => return None,
        }
    }
    Some(def)
}

fn parse_attr(word: Text, lists: &[Text]) -> Option<AttrDef> {
    let mut fields = word.split(':');
    let (name, spelling) = (fields.next()?, fields.next()?);
    let listed = spelling.strip_prefix("list(").and_then(|rest| rest.strip_suffix(')'));
    let kind = match listed.unwrap_or(spelling) {
        "string" => AttrKind::String,
        "int" => AttrKind::Int,
        "float" => AttrKind::Float,
        "bool" => AttrKind::Bool,
        "type" => AttrKind::Type,
        "shape" => AttrKind::Shape,
        "tensor" => AttrKind::Tensor,
        "func" => AttrKind::Func,
        _ => return None,
    };
    let mut def = AttrDef { is_list: listed.is_some(), ..attr(name, kind) };
    for field in fields {
        match key_and_value(field) {
            ("or", value) => {
                let default = if def.is_list {
                    Literal::List(kept(items(value, ','), |item| parse_literal(kind, item))?)
                } else {
                    parse_literal(kind, value)?
                };
                def.default = Some(Box::leak(Box::new(default)));
            }
            ("min", least) => def.minimum = Some(least.parse().ok()?),
            ("in", list) => {
                let allowed = match list.strip_prefix('#') {
                    Some(number) => lists.get(number.parse::<usize>().ok()?)?.split(','),
                    None => list.split(','),
                };
                match kind {
                    AttrKind::Type => def.allowed_types = kept(allowed, parse_dtype)?,
                    _ => def.allowed_strings = kept(allowed, parse_text)?,
                }
            }
            ("recent", _) => def.is_recent = true,
            _ => return None,
        }
    }
    Some(def)
}

fn parse_literal(kind: AttrKind, text: Text) -> Option<Literal> {
    Some(match kind {
        AttrKind::String => Literal::String(parse_text(text)?),
        AttrKind::Int => Literal::Int(text.parse().ok()?),
        AttrKind::Float => Literal::Float(text.parse().ok()?),
        AttrKind::Bool => Literal::Bool(text.parse().ok()?),
        AttrKind::Type => Literal::Type(parse_dtype(text)?),
        AttrKind::Shape if text == "?" => Literal::Shape(None),
        AttrKind::Shape => Literal::Shape(Some(kept(items(text, 'x'), |size| size.parse().ok())?)),
        AttrKind::Tensor => {
            let bytes = kept(items(text, '/'), |byte| byte.parse().ok())?;
            Literal::Tensor(DType::U8, vec![bytes.len()].leak(), bytes)
        }
        AttrKind::Func => Literal::Func(parse_text(text)?),
    })
}

fn parse_text(text: Text) -> Option<Text> {
    Some(match percent_encoding::percent_decode_str(text).decode_utf8().ok()? {
        Cow::Borrowed(plain) => plain,
        Cow::Owned(decoded) => decoded.leak(),
    })
}

fn parse_dtype(name: Text) -> Option<DType> {
    DType::ALL.iter().copied().find(|dtype| dtype.name() == name)
}

#[test]
fn a_line_gives_every_part_of_a_signature() {
    let op = parse(
        "Op a:of=T:times=N b:int32:ref ; c:each=L ; T:type:or=half:in=#0 \
         N:int:min=1:recent s:string:or=%2C%20:in=,%2C%20 k:list(int):or=1,-2 e:list(shape):or= \
         u:shape:or=? ; stateful deprecated=7",
        &["float,half"],
    )
    .unwrap();
    let args = [of("a", "T"), arg("b", DType::I32).by_ref()];
    let args = [ArgDef { number_attr: Some("N"), ..args[0] }, args[1]];
    assert_eq!(format!("{:?}", op.inputs), format!("{args:?}"));
    assert_eq!(format!("{:?}", op.outputs), format!("{:?}", [each("c", "L")]));
    let defaults: Vec<_> = op.attrs.iter().filter_map(|attr| attr.default).collect();
    assert_eq!(
        format!("{defaults:?}"),
        r#"[Type(F16), String(", "), List([Int(1), Int(-2)]), List([]), Shape(None)]"#
    );
    assert_eq!(op.attrs[0].allowed_types, [DType::F32, DType::F16]);
    assert_eq!((op.attrs[1].minimum, op.attrs[1].is_recent), (Some(1), true));
    assert_eq!(op.attrs[2].allowed_strings, ["", ", "]);
    assert_eq!((op.is_stateful, op.is_commutative, op.deprecated_in), (true, false, Some(7)));
    assert!(parse("Op a:no_such_type", &[]).is_none());
}
