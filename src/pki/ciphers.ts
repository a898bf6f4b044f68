/** The TLS 1.2 suites with forward secrecy and authenticated encryption, by Go's names. */
export const CIPHER_SUITES = ["AES_128_GCM_SHA256", "AES_256_GCM_SHA384", "CHACHA20_POLY1305"].flatMap((cipher) => [
  `TLS_ECDHE_ECDSA_WITH_${cipher}`,
  `TLS_ECDHE_RSA_WITH_${cipher}`,
]);
