export const addonOptions = {};

export const addonRequires = {};
