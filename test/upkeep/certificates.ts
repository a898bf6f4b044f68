export function describeCertificates() {}
