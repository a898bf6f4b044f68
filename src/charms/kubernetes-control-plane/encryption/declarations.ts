export const encryptionRequires = {};
