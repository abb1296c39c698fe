//! The forms in which a secret turns up in output.

use base64::Engine;
use base64::engine::general_purpose::{STANDARD, URL_SAFE};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

/// A shorter piece of a secret, such as the `{` of a JSON key file, would mask half the log.
const MIN_PIECE_BYTES: usize = 6;

/// A larger secret is masked only as it is written, and line by line. Its encodings would be twelve times its size.
const MAX_ENCODED_BYTES: usize = 64 << 10;

const URI_ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');

/// Where `base64` and `openssl` break their lines.
const BASE64_LINE_WIDTHS: [usize; 2] = [76, 64];

pub fn of(secret: &str) -> Vec<String> {
    let trimmed = secret.trim();
    if trimmed.is_empty() {
        return vec![];
    }
    let mut forms = vec![trimmed.to_string()];
    let mut pieces = vec![trimmed.trim_matches(['"', '\'']).to_string()];
    // A terminal or a shell may have rewritten the breaks between its lines.
    pieces.extend(trimmed.lines().map(|line| line.trim().to_string()));
    if secret.len() <= MAX_ENCODED_BYTES {
        forms.extend(escaped(trimmed));
        pieces.extend(in_base64(secret));
    }
    forms.extend(pieces.into_iter().filter(|piece| piece.len() >= MIN_PIECE_BYTES));
    forms
}

fn escaped(secret: &str) -> [String; 4] {
    let json = serde_json::Value::from(secret).to_string();
    [
        json[1..json.len() - 1].to_string(),
        utf8_percent_encode(secret, URI_ESCAPED).to_string(),
        // These two are the ways in which `set -x` quotes it.
        secret.replace('\'', r"'\''"),
        secret.replace('\'', r#"'"'"'"#),
    ]
}

fn in_base64(secret: &str) -> Vec<String> {
    let mut pieces = Vec::new();
    // `echo` adds a newline before encoding.
    for plain in [secret.to_string(), format!("{secret}\n")] {
        let encoded = STANDARD.encode(plain);
        for width in BASE64_LINE_WIDTHS.into_iter().filter(|width| encoded.len() > *width) {
            let lines: Vec<_> = encoded.as_bytes().chunks(width).map(String::from_utf8_lossy).collect();
            pieces.push(lines.join("\n"));
        }
        pieces.push(encoded);
    }
    for offset in 0..3 {
        pieces.extend([&STANDARD, &URL_SAFE].map(|alphabet| embedded_base64(alphabet, secret.trim(), offset)));
    }
    pieces
}

/// The characters that depend on the secret alone when `offset` other bytes come before it, as in `user:password`.
fn embedded_base64(alphabet: &impl Engine, secret: &str, offset: usize) -> String {
    let encoded = alphabet.encode([&[0; 2][..offset], secret.as_bytes()].concat());
    let first = (offset * 8).div_ceil(6);
    let end = (offset + secret.len()) * 8 / 6;
    encoded.get(first..end).unwrap_or_default().to_string()
}
