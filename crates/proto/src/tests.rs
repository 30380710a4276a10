use std::path::Path;

use crate::*;

#[test]
fn generated_code_is_current() {
    let schema = Path::new(env!("CARGO_MANIFEST_DIR")).join("proto");
    assert_eq!(
        include_str!("generated/tensorflow.rs").lines().next().unwrap(),
        schema_digest::header(&schema).unwrap(),
        "run `cargo run --manifest-path tools/protogen/Cargo.toml`"
    );
}

#[test]
fn a_graph_survives_both_formats() {
    let graph: GraphDef = parse_text(
        r#"node { name: "c" op: "Const"
                  attr { key: "value"
                         value { tensor { dtype: DT_FLOAT tensor_content: "\000\000\200?" } } }
                  attr { key: "dtype" value { type: DT_FLOAT } } }
           versions { producer: 27 }"#,
    )
    .unwrap();
    assert_eq!(graph.node[0].attr.keys().collect::<Vec<_>>(), ["dtype", "value"]);
    assert_eq!(decode::<GraphDef>(&encode(&graph).unwrap()).unwrap(), graph);
    assert_eq!(parse_text::<GraphDef>(&to_text(&graph)).unwrap(), graph);
}

#[test]
fn fields_outside_the_schema_survive_in_binary() {
    // An empty graph_def, then an object_graph_def with one empty node.
    let bytes = [0x12, 0x00, 0x3a, 0x02, 0x0a, 0x00];
    assert_eq!(encode(&decode::<MetaGraphDef>(&bytes).unwrap()).unwrap(), bytes);
}

#[test]
fn text_may_have_a_byte_order_mark_crlf_and_fields_outside_the_schema() {
    let text = "\u{feff}# comment\r\nmeta_graphs {\r\n object_graph_def { nodes { kind: A_B f: \
                -inf l: [1, 2] } }\r\nmeta_info_def { tags: 'serve' }\r\n}\r\n";
    assert_eq!(
        parse_text::<SavedModel>(text).unwrap().meta_graphs[0].meta_info_def.tags,
        ["serve"]
    );
}

#[test]
fn fields_outside_the_schema_are_converted_from_text() {
    let cases: [(&str, &[u8]); 4] = [
        (
            "object_graph_def { nodes { variable { dtype: DT_INT32 } } }",
            b":\x06\n\x04:\x02\x08\x03",
        ),
        ("graph_def { debug_info { files: 'a' } }", b"\x12\x05*\x03\n\x01a"),
        ("meta_info_def { any_info { value: 'a' } }", b"\n\x05\x1a\x03\x12\x01a"),
        (
            "asset_file_def { tensor_info { composite_tensor {
                 type_spec { type_spec_class: RAGGED_TENSOR_SPEC } } } }",
            b"2\x08\n\x06*\x04\n\x02\x08\x03",
        ),
    ];
    for (text, want) in cases {
        assert_eq!(encode(&parse_text::<MetaGraphDef>(text).unwrap()).unwrap(), want, "{text}");
    }
    assert!(parse_text::<NodeDef>("object_graph_def {}").is_err());
}

#[test]
fn a_string_may_hold_any_bytes_in_any_spelling() {
    let cases: [(&[u8], &[u8]); 9] = [
        (b"# l'\xe9t\xe9 \\\n s: 'caf\xe91'", b"caf\xe91"),
        ("s: \"#'é\" '\\''".as_bytes(), "#'é'".as_bytes()),
        (br"s: '\ud83d\ude00'", "\u{1f600}".as_bytes()),
        (br"s: '\U0000d83d\ude00\u00e9'", "\u{1f600}é".as_bytes()),
        (br"s: '\ud83d\u0041\ude00'", b"\xed\xa0\xbdA\xed\xb8\x80"),
        (br"s: '\400\7771\47'", b"\0\xff1'"),
        (br"s: '\X41\X9g\x41'", b"A\tgA"),
        (br"s: '\\X41\\400'", br"\X41\400"),
        (b"\xff\xfes\0:\0'\0\xe9\0'\0\r\0\n\0", "é".as_bytes()),
    ];
    for (text, want) in cases {
        let value = parse_text_bytes::<AttrValue>(text).map(|attr| attr.value);
        assert_eq!(value, Ok(Some(attr_value::Value::S(want.into()))), "{}", text.escape_ascii());
    }
    assert_eq!(parse_text_bytes::<NodeDef>(b"name: 'caf\xe9'").unwrap().name, "caf\u{fffd}");
    for text in [&b"s: '\\"[..], b"s: '\\\xe9'", b"\xe9: 1", br"s: '\ud83'", br"s: '\X'"] {
        assert!(parse_text_bytes::<AttrValue>(text).is_err(), "{}", text.escape_ascii());
    }
}

#[test]
fn a_misspelt_field_is_refused_with_its_line() {
    for text in [
        "name: 'n'\n inptu: 'x'",
        "attr {\n kye: 'T' }",
        "attr { value { tensor {\n flaot_val: 1 } } }",
    ] {
        assert!(parse_text::<NodeDef>(text).unwrap_err().to_string().contains("line 2"), "{text}");
    }
}

#[test]
fn text_may_spell_out_a_packed_asset() {
    let text = r#"collection_def { key: "assets" value { any_list {
        value { [type.googleapis.com/tensorflow.AssetFileDef] { filename: "words.txt" } }
        value { [type.googleapis.com/other.Thing] { size: 3 } } } } }"#;
    let meta_graph: MetaGraphDef = parse_text(text).unwrap();
    let Some(collection_def::Kind::AnyList(list)) = &meta_graph.collection_def["assets"].kind
    else {
        panic!()
    };
    assert_eq!(decode::<AssetFileDef>(&list.value[0].0.value).unwrap().filename, "words.txt");
    assert_eq!(list.value[1], Any::default());
}

#[test]
fn a_cut_message_is_reported_as_such() {
    let bytes = encode(&NodeDef { name: "a long name".into(), ..Default::default() }).unwrap();
    assert_eq!(decode::<NodeDef>(&bytes[..5]), Err(Error::CutShort));
    assert_eq!(parse_text::<GraphDef>("node { name: 'a'"), Err(Error::CutShort));
}

#[test]
fn nesting_is_limited() {
    let nested_text =
        |field: &str, depth| format!("{field} {{ ").repeat(depth) + &"}".repeat(depth);
    let nested_binary = |depth| {
        let wrap = |inner, _| FullTypeDef { args: vec![inner], ..Default::default() };
        encode(&(0..depth).fold(FullTypeDef::default(), wrap)).unwrap()
    };
    assert!(decode::<FullTypeDef>(&nested_binary(90)).is_ok());
    assert!(
        decode::<FullTypeDef>(&nested_binary(110))
            .unwrap_err()
            .to_string()
            .contains("nested more than 100")
    );
    assert!(parse_text::<FullTypeDef>(&nested_text("args", 90)).is_ok());
    assert!(parse_text::<FullTypeDef>(&nested_text("args", 50_000)).is_err());
    assert!(parse_text::<GraphDef>(&nested_text("debug_info", 90)).is_ok());
    assert!(parse_text::<GraphDef>(&nested_text("debug_info", 50_000)).is_err());
}

#[test]
fn memory_is_limited_in_proportion_to_the_input() {
    let node =
        encode(&parse_text::<GraphDef>("node { name: 'node_12345' op: 'NoOp' }").unwrap()).unwrap();
    assert_eq!(decode::<GraphDef>(&node.repeat(300_000)).unwrap().node.len(), 300_000);
    let empty_node = [0x0a, 0x00];
    assert!(decode::<GraphDef>(&empty_node.repeat(1_000_000)).is_err());
}
