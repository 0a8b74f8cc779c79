import { groupBy } from '../collections.js';

/** In prompts and tool output, these are the least common of the characters that keys have. */
const RARE_CHARACTERS = [/[A-Z]/, /[{\]]/, /_/];

/** As few searches as will find all these texts. Each starts from a text's rarest character. */
export function needlesFor(texts: readonly string[]): Needle[] {
  const groups = groupBy(texts, (text) => text.slice(anchorOf(text)).slice(0, 2));
  return [...groups.values()].map((group) => new Needle(group));
}

/** Finds any of several texts with one search. */
export class Needle {
  /** What all the texts have in common, from their anchors on. */
  readonly #probe: Buffer;
  readonly #texts: { bytes: Buffer; anchor: number }[];

  constructor(texts: readonly string[]) {
    const rests = texts.map((text) => text.slice(anchorOf(text)));
    let probe = rests[0] ?? '';
    while (!rests.every((rest) => rest.startsWith(probe))) probe = probe.slice(0, -1);
    this.#probe = Buffer.from(probe);
    this.#texts = texts.map((text) => ({ bytes: Buffer.from(text), anchor: anchorOf(text) }));
  }

  isIn(bytes: Buffer): boolean {
    for (let at = 0; (at = bytes.indexOf(this.#probe, at)) !== -1; at++) {
      for (const { bytes: text, anchor } of this.#texts) {
        let same = 0;
        while (same < text.length && bytes[at - anchor + same] === text[same]) same++;
        if (same === text.length) return true;
      }
    }
    return false;
  }
}

function anchorOf(text: string): number {
  return RARE_CHARACTERS.map((it) => text.search(it)).find((at) => at !== -1) ?? 0;
}
