//! The scanner and parser of `##vso[…]` lines. The first byte says how the output is cut into chunks.

#![no_main]

#[allow(dead_code)]
#[path = "../../crates/azure/src/run/scanner.rs"]
mod scanner;

use scanner::{Command, Piece, Scanner};

fn scan(bytes: &[u8], chunk: usize) -> (Vec<u8>, Vec<Command>) {
    let (mut scanner, mut output, mut commands) = (Scanner::default(), Vec::new(), Vec::new());
    let mut take = |piece: Piece<'_>| match piece {
        Piece::Output(bytes) => output.extend_from_slice(bytes),
        Piece::Command(command) => commands.push(command),
        Piece::TooLong => {}
    };
    bytes.chunks(chunk).for_each(|chunk| scanner.push(chunk, &mut take));
    scanner.finish(&mut take);
    (output, commands)
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let Some((&chunk, bytes)) = input.split_first() else { return };
    let (output, commands) = scan(bytes, usize::from(chunk % 32) + 1);
    assert_eq!(commands, scan(bytes, usize::MAX).1, "the commands depend on how the output was cut");
    if commands.is_empty() {
        assert_eq!(output, bytes, "output with no command in it was changed");
    }
});
