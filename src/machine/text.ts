/**
 * Text from any editor, with no byte-order mark and with lines that end in LF. Joined files may have a mark each.
 * `keepsCrlf` is for a reader that takes those too, so that what it is given changes no more than it has to.
 */
export function plainText(text: string, { keepsCrlf = false } = {}): string {
  return text.replace(keepsCrlf ? /\r(?![\r\n]|$)/g : /\r\n?/g, "\n").replace(/^\uFEFF/gm, "");
}
