import { groupBy } from '../collections.js';

/** In prompts and tool output, these are the least common of the characters that keys have. */
const RARE_CHARACTERS = [/[A-Z]/, /[{\]]/, /_/];
/** For a longer text, Node and V8 give up `memchr` for a search that is several times slower. */
const MAX_PROBE_LENGTH = 6;

/** As few searches as will find all these texts. Each starts from a text's rarest character. */
export function needlesFor(texts: readonly string[]): Needle[] {
  const groups = groupBy(texts, (text) => text.slice(anchorOf(text)).slice(0, 2));
  return [...groups.values()].map((group) => new Needle(group));
}

/** Finds any of several texts with one search. */
export class Needle {
  /** What all the texts have in common, from their anchors on. */
  readonly #probe: string;
  readonly #probeBytes: Buffer;
  readonly #texts: { text: string; anchor: number }[];

  constructor(texts: readonly string[]) {
    const rests = texts.map((text) => text.slice(anchorOf(text)));
    let probe = rests[0]?.slice(0, MAX_PROBE_LENGTH) ?? '';
    while (!rests.every((rest) => rest.startsWith(probe))) probe = probe.slice(0, -1);
    this.#probe = probe;
    this.#probeBytes = Buffer.from(probe);
    this.#texts = texts.map((text) => ({ text, anchor: anchorOf(text) }));
  }

  isIn(bulk: string | Buffer): boolean {
    for (let at = 0; (at = this.#nextProbe(bulk, at)) !== -1; at++) {
      for (const { text, anchor } of this.#texts)
        if (standsAt(text, bulk, at - anchor)) return true;
    }
    return false;
  }

  #nextProbe(bulk: string | Buffer, from: number): number {
    return typeof bulk === 'string'
      ? bulk.indexOf(this.#probe, from)
      : bulk.indexOf(this.#probeBytes, from);
  }
}

function standsAt(text: string, bulk: string | Buffer, at: number): boolean {
  if (typeof bulk === 'string') return at >= 0 && bulk.startsWith(text, at);
  for (let index = 0; index < text.length; index++) {
    if (bulk[at + index] !== text.charCodeAt(index)) return false;
  }
  return true;
}

function anchorOf(text: string): number {
  return RARE_CHARACTERS.map((it) => text.search(it)).find((at) => at !== -1) ?? 0;
}
