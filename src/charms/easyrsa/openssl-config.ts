/**
 * EasyRSA signs nothing unless its `pki` directory has an OpenSSL configuration, and this is the least that will do.
 * It fills in the variables, and puts a request's extensions in place of the marker.
 */
export const OPENSSL_CONFIG = `[ ca ]
default_ca = CA_default

[ CA_default ]
certificate = $ENV::EASYRSA_PKI/ca.crt
private_key = $ENV::EASYRSA_PKI/private/ca.key
database = $ENV::EASYRSA_PKI/index.txt
serial = $ENV::EASYRSA_PKI/serial
new_certs_dir = $ENV::EASYRSA_PKI/certs_by_serial
default_md = $ENV::EASYRSA_DIGEST
default_days = $ENV::EASYRSA_CERT_EXPIRE
default_crl_days = $ENV::EASYRSA_CRL_DAYS
copy_extensions = copy
unique_subject = no
policy = any_name

[ any_name ]
commonName = supplied

[ req ]
default_md = $ENV::EASYRSA_DIGEST
distinguished_name = subject
#%EXTRA_EXTS%

[ subject ]
commonName = Name
commonName_default = $ENV::EASYRSA_REQ_CN
`;
