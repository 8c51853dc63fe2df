//! Reads PEM in any state of white space, and writes it in one.

use data_encoding::BASE64;
use x509_parser::prelude::{FromDer, X509Certificate};

use crate::bail;
use crate::error::Result;

const BEGIN: &str = "-----BEGIN CERTIFICATE-----";
const END: &str = "-----END CERTIFICATE-----";

pub fn parse(der: &[u8]) -> Result<X509Certificate<'_>> {
    match X509Certificate::from_der(der) {
        Ok(([], certificate)) => Ok(certificate),
        _ => bail!("a certificate is damaged"),
    }
}

/// The DER of each certificate. Each must parse to its last byte, since PEM that has lost a line is still base64.
pub fn decode(text: &str) -> Result<Vec<Vec<u8>>> {
    let packed = |text: &str| text.replace("\\n", "").replace("\\r", "").split_whitespace().collect::<String>();
    let (text, begin, end) = (packed(text), packed(BEGIN), packed(END));
    let certificate = |block: &str| -> Result<Vec<u8>> {
        let (body, _) = block.split_once(&end).ok_or("a certificate has no END line")?;
        let der = BASE64.decode(body.as_bytes()).map_err(|_| "a certificate is not valid base64")?;
        parse(&der)?;
        Ok(der)
    };
    let certificates = text.split(&begin).skip(1).map(certificate).collect::<Result<Vec<_>>>()?;
    if certificates.is_empty() {
        bail!("there is no PEM certificate");
    }
    Ok(certificates)
}

pub fn encode<'a>(certificates: impl IntoIterator<Item = &'a Vec<u8>>) -> String {
    let block = |der: &Vec<u8>| {
        let lines: String = der.chunks(48).map(|line| BASE64.encode(line) + "\n").collect();
        format!("{BEGIN}\n{lines}{END}\n")
    };
    certificates.into_iter().map(block).collect()
}
