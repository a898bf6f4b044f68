/** Where `juju scp` can fetch from. */
export const UBUNTU_HOME = "/home/ubuntu";

/** The certificates that the machine trusts, in one file. */
export const SYSTEM_ROOTS = "/etc/ssl/certs/ca-certificates.crt";
