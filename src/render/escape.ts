import { homedir } from 'node:os';

/** Control characters, line separators and the marks that reorder text. */
const UNPRINTABLE = /[\p{Cc}\p{Zl}\p{Zp}\p{Bidi_Control}]/gu;

/** The same, less the control characters that `JSON.stringify` escapes or indents with. */
const UNPRINTABLE_IN_JSON = /[\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069]/g;

/** JSON that is harmless in a terminal or a CI log, and that parses to the same values. */
export function safeJson(value: unknown, indent?: number): string {
  const json = JSON.stringify(value, undefined, indent).replace(UNPRINTABLE_IN_JSON, spelledOut);
  return json.includes('##[') ? json.replaceAll('##[', '\\u0023#[') : json;
}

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

/** Home folders where systems usually keep them, also as a harness spells them in a folder's name. */
const ANY_HOME =
  /(?:\b[A-Z]:)?[\\/](?:home|Users)[\\/][^\\/\s]+|(?<![\w.])\/root\b|(?<=[\\/])(?:[A-Z]-)?-(?:home|Users)-[^-\\/\s]+/g;

export function withoutHome(text: string): string {
  const home = homedir().replace(/[\\/]$/, '');
  const isWorthHiding = /[\\/]./.test(home);
  return (isWorthHiding ? text.replaceAll(home, '~') : text).replace(ANY_HOME, '~');
}

/** Text for a page, which gets sent on, and so names nobody's home folder. */
export function pageText(text: string): string {
  return markup(withoutHome(text));
}

function spelledOut(character: string): string {
  return `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`;
}
