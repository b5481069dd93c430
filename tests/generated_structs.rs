//! The generated structs from Rust, against stock prost's encoding of the same fields.

use prost::Message as _;
use tfproto_rs::messages::tensorflow::{GraphDef, NodeDef};
use tfproto_rs::wire::scan::Fault;
use tfproto_rs::wire::{Blob, Cell, Generated, Limit, encode, varint};

#[derive(Clone, PartialEq, prost::Message)]
struct StockNode {
    #[prost(string, tag = "1")]
    name: String,
    #[prost(string, repeated, tag = "3")]
    input: Vec<String>,
    #[prost(sint64, tag = "99")]
    not_in_our_schema: i64,
}

#[derive(Clone, PartialEq, prost::Message)]
struct StockGraph {
    #[prost(message, repeated, tag = "1")]
    node: Vec<StockNode>,
    #[prost(int32, tag = "3")]
    version: i32,
}

fn stock_graph() -> StockGraph {
    let node =
        StockNode { name: "é".repeat(40), input: vec!["a".into(), String::new()], not_in_our_schema: -5 };
    StockGraph { node: vec![node, StockNode::default()], version: -1 }
}

fn blob(bytes: &[u8]) -> Blob {
    Blob::copy(bytes).unwrap()
}

#[test]
fn the_structs_are_prost_messages_that_keep_unknown_fields() {
    let bytes = stock_graph().encode_to_vec();
    let graph = GraphDef::decode(&*bytes).unwrap();
    let first = graph.node.iter().next().unwrap().unwrap();
    assert_eq!((&**first.name, first.input.len(), *graph.version), ("é".repeat(40).as_bytes(), 2, -1));
    assert_eq!((graph.encoded_len(), graph.encode_to_vec()), (bytes.len(), bytes));
}

#[test]
fn stock_prost_reads_what_the_structs_write() {
    let (mut graph, mut node) = (GraphDef::default(), NodeDef::default());
    *node.name = blob(b"n");
    node.input.push(blob(b"a"));
    graph.node.push(node);
    let expected = StockNode { name: "n".into(), input: vec!["a".into()], not_in_our_schema: 0 };
    assert_eq!(StockGraph::decode(&*graph.encode_to_vec()).unwrap().node, [expected]);
}

#[test]
fn an_error_has_the_path_and_the_offset() {
    let error = GraphDef::parse(&blob(b"\x0a\x00\x0a\x03\x0a\x01\xff")).err().unwrap();
    assert_eq!((error.fault, &*error.path, error.offset), (Fault::Utf8, "node[1].name", 4));
}

fn field(tag: u8, body: &[u8]) -> Vec<u8> {
    let mut out = vec![tag];
    varint::write(body.len() as u64, &mut out);
    [&out, body].concat()
}

#[test]
fn odd_map_entries_inside_each_other_are_decoded_once() {
    // An entry with its value twice and an unknown field. Twice the work for each level would never end.
    let entry = |value: &[u8]| [field(0x12, value), field(0x12, &[]), vec![0x18, 1]].concat();
    let attr = (0..32).fold(Vec::new(), |inner, _| field(0x52, &field(0x12, &entry(&inner))));
    let node = NodeDef::parse(&blob(&field(0x2a, &entry(&attr)))).unwrap();
    assert!(node.attr.is_empty() && node._unknown.len() > 32 * 8);
}

#[test]
fn a_tree_too_deep_to_walk_is_refused_and_dropped() {
    let info = tfproto_rs::messages::message_named("google.protobuf.Value").unwrap();
    let root = Cell::new(info);
    let mut value = root.clone();
    for _ in 0..100_000 {
        let list = value.child(info.field_by_name(b"list_value").unwrap()).unwrap();
        value = Cell::new(info);
        list.edit()
            .field_mut(0)
            .put(tfproto_rs::wire::Value::Message(tfproto_rs::wire::Child::Open(value.clone())));
    }
    assert_eq!(encode::to_vec(&*root.borrow()), Err(Limit::Depth));
}
