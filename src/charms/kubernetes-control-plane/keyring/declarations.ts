export const keyringOptions = {};
