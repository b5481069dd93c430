//! `Example` and `SequenceExample` records as columns.
