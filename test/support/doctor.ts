const READING_TOOLS = /^(action-(get|set)|.*-(get|ids|list)|is-leader|goal-state)$/;
const READING_COMMANDS = /^(systemctl (is-active|show)|journalctl) /;
/** Neither a SelfSubjectReview nor a read through etcd's gateway can be had with GET. */
const READING_POSTS = /\/(selfsubjectreviews|v3\/(kv\/range|maintenance\/status|cluster\/member\/list))$/;

/** Whatever a run did other than look. */
export function changesIn({ writes, restarts, toolCalls, commands, requests }) {
  return [
    ...writes,
    ...restarts,
    ...toolCalls.filter(([tool, ...args]) => !READING_TOOLS.test(tool) || args.includes("--refresh")),
    ...commands.filter((argv) => !READING_COMMANDS.test(argv.join(" "))),
    ...requests.flatMap(({ method, url }) => (method === "GET" || READING_POSTS.test(url) ? [] : `${method} ${url}`)),
  ];
}
