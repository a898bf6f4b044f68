export function describeDoctor() {}
