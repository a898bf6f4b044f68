/** Text from any editor, with no byte-order mark and with lines that end in LF. Joined files may have a mark each. */
export const plainText = (text: string): string => text.replace(/\r\n?/g, "\n").replace(/^\uFEFF/gm, "");
