export const cloudRequires = {};
