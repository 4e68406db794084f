//! Compresses the dashboard's files: as small as can be for a release, and quickly otherwise.

use anyhow::Result;
use brotli::enc::BrotliEncoderParams;
use libdeflater::{CompressionLvl, Compressor};

pub fn brotli(mut plain: &[u8], is_release: bool) -> Result<Vec<u8>> {
    let mut compressed = Vec::new();
    let quality = if is_release { 11 } else { 1 };
    let settings = BrotliEncoderParams { quality, ..Default::default() };
    brotli::BrotliCompress(&mut plain, &mut compressed, &settings)?;
    Ok(compressed)
}

pub fn gzip(plain: &[u8], is_release: bool) -> Result<Vec<u8>> {
    let mut compressor = Compressor::new(match is_release {
        true => CompressionLvl::best(),
        false => CompressionLvl::new(1).unwrap_or_default(),
    });
    let mut compressed = vec![0; compressor.gzip_compress_bound(plain.len())];
    let length = compressor.gzip_compress(plain, &mut compressed)?;
    compressed.truncate(length);
    Ok(compressed)
}
