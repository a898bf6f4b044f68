export function describeEtcd() {}
