export const ingressOptions = {};

export const ingressProvides = {};
