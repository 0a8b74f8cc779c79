import { closingQuote, type LineView } from './line-view.js';

/** For lines whose bulk lies in many places. The patterns see a line as Latin-1. */
export interface UnreadStrings {
  /** How the line starts. It must fit no other format, since a joined file can hold any. */
  head: RegExp;
  /** Matches up to the opening quote of each string that no rule reads. It has the `g` flag. */
  before: RegExp;
  /** Nothing is cut from a line in which this matches. */
  unless?: RegExp;
}

/** A shorter line is parsed in less time than it takes to cut it. */
const MIN_LINE_BYTES = 2048;

/**
 * The line with its unread strings emptied by the first rule that fits. Each cut ends where a parser
 * would end the string, so a line that is torn, or glued to another, still fails to parse.
 */
export function withoutUnreadStrings(
  rules: readonly UnreadStrings[],
  line: LineView,
): string | undefined {
  if (line.length < MIN_LINE_BYTES) return undefined;
  let text: string | undefined;
  for (const { head, before, unless } of rules) {
    if (!head.test(line.head)) continue;
    text ??= line.textFrom(0);
    if (!unless?.test(text)) return emptied(text, before);
  }
  return undefined;
}

function emptied(text: string, before: RegExp): string | undefined {
  let kept = '';
  let from = 0;
  for (before.lastIndex = 0; before.test(text); before.lastIndex = from + 1) {
    kept += text.slice(from, before.lastIndex);
    from = closingQuote(text, before.lastIndex);
    if (from === -1) return undefined;
  }
  return kept + text.slice(from);
}
