export const operations = {};

export async function check(_run) {}
