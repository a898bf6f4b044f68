export const monitoringProvides = {};
