export function describeEncryption() {}
