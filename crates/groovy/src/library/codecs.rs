//! Text to bytes and back: Base64, hexadecimal, URL encoding and digests.

use base64::Engine;
use base64::engine::general_purpose::{STANDARD, URL_SAFE};
use parking_lot::Mutex;
use percent_encoding::{NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use sha2::Digest as _;

use super::{MethodResult, returning};
use crate::{Native, Result, Thrown, Value, Vm};

/// The bytes of a byte array, or of a string in UTF-8.
pub fn bytes_of(value: &Value) -> Vec<u8> {
    match value.as_str() {
        Some(text) => text.into(),
        None => value.elements().iter().map(|byte| byte.to_long() as u8).collect(),
    }
}

fn decode(engine: &impl Engine, text: &[u8]) -> Result {
    let compact: Vec<u8> = text.iter().copied().filter(|byte| !byte.is_ascii_whitespace()).collect();
    engine
        .decode(compact)
        .map(|bytes| Value::bytes(&bytes))
        .map_err(|error| Thrown::new("IllegalArgumentException", format!("bad Base64: {error}")))
}

pub fn string_method(vm: &mut Vm, text: &str, name: &str, args: &[Value]) -> MethodResult {
    match (name, args) {
        ("getBytes", [] | [_]) => {
            vm.reserve_items(text.len(), text.len())?;
            returning(Value::bytes(text.as_bytes()))
        }
        ("decodeBase64", []) => decode(&STANDARD, text.as_bytes()).map(Some),
        _ => Ok(None),
    }
}

pub fn bytes_method(this: &Value, name: &str) -> MethodResult {
    match name {
        "encodeBase64" => returning(STANDARD.encode(bytes_of(this))),
        "encodeHex" => returning(hex::encode(bytes_of(this))),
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

/// Serves as both `Base64.Encoder` and `Base64.Decoder`.
pub struct Base64 {
    pub for_urls: bool,
}

impl Native for Base64 {
    fn class_name(&self) -> &str {
        "java.util.Base64"
    }

    fn call(&self, _: &mut Vm, _: &Value, name: &str, args: &[Value]) -> MethodResult {
        let engine = if self.for_urls { &URL_SAFE } else { &STANDARD };
        match (name, args) {
            ("encodeToString", [bytes]) => returning(engine.encode(bytes_of(bytes))),
            ("encode", [bytes]) => returning(Value::bytes(engine.encode(bytes_of(bytes)).as_bytes())),
            ("decode", [text]) => decode(engine, &bytes_of(text)).map(Some),
            _ => Ok(None),
        }
    }
}

/// A `MessageDigest`, which collects its input until `digest` is called.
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

    fn call(&self, _: &mut Vm, _: &Value, name: &str, args: &[Value]) -> MethodResult {
        let ("update" | "digest", [] | [_]) = (name, args) else { return Ok(None) };
        let mut input = self.input.lock();
        input.extend(args.iter().flat_map(bytes_of));
        if name == "update" {
            return returning(());
        }
        let input = std::mem::take(&mut *input);
        returning(Value::bytes(&(self.hash)(&input)))
    }
}
