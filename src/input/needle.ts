import { groupBy } from '../collections.js';

/** In prompts and tool output, these are the least common of the characters that keys have. */
const RARE_CHARACTERS = [/[A-Z]/, /[{\]]/, /_/];

/** As few searches as will find all these texts. Each starts from a text's rarest character. */
export function needlesFor(texts: readonly string[]): Needle[] {
  const groups = groupBy(texts, (text) => text.slice(anchorOf(text)).slice(0, 2));
  return [...groups.values()].map((group) => new Needle(group));
}

/** Finds texts in the lines of a chunk. One search serves every line up to the next hit. */
export class Needle {
  /** What all the texts have in common, from their anchors on. */
  readonly #probe: Buffer;
  readonly #texts: { bytes: Buffer; anchor: number }[];
  #searched: Buffer | undefined;
  #from = 0;
  #hit = 0;

  constructor(texts: readonly string[]) {
    const rests = texts.map((text) => text.slice(anchorOf(text)));
    let probe = rests[0] ?? '';
    while (!rests.every((rest) => rest.startsWith(probe))) probe = probe.slice(0, -1);
    this.#probe = Buffer.from(probe);
    this.#texts = texts.map((text) => ({ bytes: Buffer.from(text), anchor: anchorOf(text) }));
  }

  /** Whether a text has its anchor within `bytes[start, end)`. */
  isIn(bytes: Buffer, start: number, end: number): boolean {
    if (bytes !== this.#searched || start < this.#from || start > this.#hit) {
      this.#searched = bytes;
      this.#from = start;
      this.#hit = this.#find(bytes, start);
    }
    return this.#hit < end;
  }

  #find(bytes: Buffer, start: number): number {
    for (let at = start; (at = bytes.indexOf(this.#probe, at)) !== -1; at++) {
      for (const { bytes: text, anchor } of this.#texts) {
        let same = 0;
        while (same < text.length && bytes[at - anchor + same] === text[same]) same++;
        if (same === text.length) return at;
      }
    }
    return bytes.length;
  }
}

function anchorOf(text: string): number {
  return RARE_CHARACTERS.map((it) => text.search(it)).find((at) => at !== -1) ?? 0;
}
