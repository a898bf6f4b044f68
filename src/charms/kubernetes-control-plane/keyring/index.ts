import { rotateEncryptionKey } from "./rotation.ts";

export { advanceKeyring } from "./advancing.ts";
export { retireKeyring } from "./file.ts";
export { foundKeyring } from "./founding.ts";

export const keyringActions = { "rotate-encryption-key": rotateEncryptionKey };
