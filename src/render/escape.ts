/** Control characters, line separators and the marks that reorder text. */
const UNPRINTABLE = /[\p{Cc}\p{Zl}\p{Zp}\p{Bidi_Control}]/gu;

/** Makes text from a trace harmless on one line of a terminal. */
export function printable(text: string): string {
  return text.replace(UNPRINTABLE, spelledOut);
}

/** A CI runner obeys a line of a job's log that begins with `::` or holds `##[`. */
export function withoutWorkflowCommands(lines: string): string {
  return lines.replace(/:(?=:)(?<=^\s*:)|#(?=#\[)/gm, spelledOut);
}

/** Text for an element or a quoted attribute, in HTML or XML. */
export function markup(text: string): string {
  return printable(text)
    .replace(/[\p{Cs}\uFFFE\uFFFF]/gu, spelledOut)
    .replace(/[&<>"']/g, (it) => `&#${it.charCodeAt(0)};`);
}

function spelledOut(character: string): string {
  return `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`;
}
