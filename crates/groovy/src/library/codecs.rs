//! Text to bytes and back: Base64, hexadecimal, URL encoding and digests.

use base64::Engine;
use base64::engine::general_purpose::{STANDARD, URL_SAFE};
use parking_lot::Mutex;
use percent_encoding::{NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use sha2::Digest as _;

use super::{Answer, answer};
use crate::{Native, Result, Thrown, Value, Vm};

/// Of a byte array, or of text as UTF-8.
pub fn bytes_of(value: &Value) -> Vec<u8> {
    value.as_str().map_or_else(|| value.elements().iter().map(|byte| byte.to_long() as u8).collect(), Into::into)
}

fn decode(engine: &impl Engine, text: &[u8]) -> Result {
    let compact: Vec<u8> = text.iter().copied().filter(|byte| !byte.is_ascii_whitespace()).collect();
    engine
        .decode(compact)
        .map(|bytes| Value::bytes(&bytes))
        .map_err(|error| Thrown::new("IllegalArgumentException", format!("bad Base64: {error}")))
}

pub fn on_text(vm: &mut Vm, text: &str, name: &str, args: &[Value]) -> Answer {
    match (name, args) {
        ("getBytes", [] | [_]) => {
            vm.room_for_items(text.len(), text.len()).map(|()| Some(Value::bytes(text.as_bytes())))
        }
        ("decodeBase64", []) => decode(&STANDARD, text.as_bytes()).map(Some),
        _ => Ok(None),
    }
}

pub fn on_bytes(this: &Value, name: &str) -> Answer {
    match name {
        "encodeBase64" => answer(STANDARD.encode(bytes_of(this))),
        "encodeHex" => answer(hex::encode(bytes_of(this))),
        _ => Ok(None),
    }
}

pub fn url_encode(text: &str) -> String {
    const ESCAPED: percent_encoding::AsciiSet =
        NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'*').remove(b' ');
    utf8_percent_encode(text, &ESCAPED).to_string().replace(' ', "+")
}

pub fn url_decode(text: &str) -> String {
    percent_decode_str(&text.replace('+', " ")).decode_utf8_lossy().into_owned()
}

/// Java's encoder or decoder.
pub struct Base64 {
    pub for_urls: bool,
}

impl Native for Base64 {
    fn class_name(&self) -> &str {
        "java.util.Base64"
    }

    fn call(&self, _: &mut Vm, _: &Value, name: &str, args: &[Value]) -> Answer {
        let engine = if self.for_urls { &URL_SAFE } else { &STANDARD };
        match (name, args) {
            ("encodeToString", [bytes]) => answer(engine.encode(bytes_of(bytes))),
            ("encode", [bytes]) => answer(Value::bytes(engine.encode(bytes_of(bytes)).as_bytes())),
            ("decode", [text]) => decode(engine, &bytes_of(text)).map(Some),
            _ => Ok(None),
        }
    }
}

pub struct Digest {
    hash: fn(&[u8]) -> Vec<u8>,
    input: Mutex<Vec<u8>>,
}

pub fn digest(algorithm: &str) -> Option<Value> {
    let hash: fn(&[u8]) -> Vec<u8> = match algorithm.to_uppercase().replace('-', "").as_str() {
        "MD5" => |input| md5::Md5::digest(input).to_vec(),
        "SHA" | "SHA1" => |input| sha1::Sha1::digest(input).to_vec(),
        "SHA256" => |input| sha2::Sha256::digest(input).to_vec(),
        "SHA512" => |input| sha2::Sha512::digest(input).to_vec(),
        _ => return None,
    };
    Some(Value::native(Digest { hash, input: Mutex::default() }))
}

impl Native for Digest {
    fn class_name(&self) -> &str {
        "java.security.MessageDigest"
    }

    fn call(&self, _: &mut Vm, _: &Value, name: &str, args: &[Value]) -> Answer {
        let ("update" | "digest", [] | [_]) = (name, args) else { return Ok(None) };
        let mut input = self.input.lock();
        input.extend(args.iter().flat_map(bytes_of));
        answer((name == "digest").then(|| Value::bytes(&(self.hash)(&std::mem::take(&mut *input)))))
    }
}
